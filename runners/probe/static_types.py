"""Follows what a compiler does not know of its tensors' types, from pass to pass.

Two builds' IR cannot be paired value by value, as either may have more values than the other. So
only two things are noted, which mean the same in any IR of one model: each part of each output's
type that is unknown, and whether any value at all has an unknown size or dtype.
"""

from __future__ import annotations

from numbers import Integral
from typing import Any, Iterator, Literal, NamedTuple, Sequence, TypedDict

Part = Literal["size", "rank", "dtype"]


class Tensor(NamedTuple):
    """The type of one tensor, as far as the IR states it."""

    dtype: str | None
    shape: Sequence[Any] | None  # None for an unknown rank. Only a natural number is a static size.
    operator: str = ""  # that computes it


class Types(NamedTuple):
    """The tensors of the whole model's IR: all its `values` in their order, and its `outputs`."""

    values: Sequence[Tensor]
    outputs: Sequence[Tensor] = ()


class Unknown(TypedDict):
    """A part of a type that the IR did not state. It is stored, so a change needs a migration."""

    output: int | None  # None stands for any of the values
    part: Part
    axis: int | None  # of an output's size
    operator: str  # with `type`, the first tensor that showed it
    type: str
    pass_name: str  # since which it was unknown
    stage: str
    regained_in: str | None  # the later pass that inferred it


def includes(one: Unknown, other: Unknown) -> bool:
    """Tell whether a compiler that lacks `one` must also lack `other`."""
    if one["output"] != other["output"]:
        return False
    if one["part"] == "rank" and other["part"] == "size":
        return True
    return one["part"] == other["part"] and one["axis"] == other["axis"]


def unknown_after(
    types: Types, pass_name: str, stage: str, before: list[Unknown], latest: list[Unknown]
) -> list[Unknown]:
    """List what is or was unknown, now that the pass `pass_name` has made IR with these `types`.

    `before` is that list from when the pass began. `latest` includes the passes inside it.
    """
    earlier = [unknown for unknown in before + latest if not unknown["regained_in"]]
    standing = []
    for output, part, axis, tensor in _open_parts(types):
        unknown = Unknown(
            output=output,
            part=part,
            axis=axis,
            operator=tensor.operator,
            type=_text_of(tensor),
            pass_name=pass_name,
            stage=stage,
            regained_in=None,
        )
        standing.append(_as_first_seen(unknown, earlier))
    regained = []
    for unknown in latest:
        if not any(includes(other, unknown) for other in standing):
            regained.append(unknown.copy())
            regained[-1]["regained_in"] = unknown["regained_in"] or pass_name
    return standing + regained


def _as_first_seen(unknown: Unknown, earlier: list[Unknown]) -> Unknown:
    """Return `unknown` with the pass and the tensor of the `earlier` one that it continues."""
    for other in earlier:
        if includes(other, unknown):
            continued = other.copy()
            continued["part"] = unknown["part"]
            continued["axis"] = unknown["axis"]
            return continued
    return unknown


def _open_parts(types: Types) -> Iterator[tuple[int | None, Part, int | None, Tensor]]:
    """Yield the output, part and axis of all that `types` leave open, and a tensor to show it."""
    first_with: dict[Part, Tensor] = {}
    for tensor in [*types.values, *types.outputs]:
        for part, _ in _open_in(tensor):
            # A dynamic model may get a value of unknown rank just as it may get any other.
            first_with.setdefault("size" if part == "rank" else part, tensor)
    for part, tensor in first_with.items():
        yield None, part, None, tensor
    for index, tensor in enumerate(types.outputs):
        for part, axis in _open_in(tensor):
            yield index, part, axis, tensor


def _open_in(tensor: Tensor) -> Iterator[tuple[Part, int | None]]:
    if tensor.shape is None:
        yield "rank", None
    else:
        for axis, size in enumerate(tensor.shape):
            if not _is_static(size):
                yield "size", axis
    if not tensor.dtype:
        yield "dtype", None


def _is_static(size: Any) -> bool:
    return isinstance(size, (int, Integral)) and int(size) >= 0


def _text_of(tensor: Tensor) -> str:
    """Write the type of `tensor` as in float32[2, ?]. No name of the model's gets into it."""
    sizes = ["..."]
    if tensor.shape is not None:
        sizes = [str(size) if _is_static(size) else "?" for size in tensor.shape]
    return f"{tensor.dtype or '?'}[{', '.join(sizes)}]"

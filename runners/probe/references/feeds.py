"""Seeded inputs that suit a model's declared ones."""

from __future__ import annotations

import zlib
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.formats.reader import Input, Unfed
from zoowatch_probe.outputs.compare import is_exact
from zoowatch_probe.protocol import InputSettings
from zoowatch_probe.references.dimensions import mask_formulas, names_in, size_of

LARGEST_INPUT = 2**28  # elements


class Guess(NamedTuple):
    """Sizes for the dynamic dimensions that the config leaves open."""

    batch: int
    other: int
    is_informed: bool = True  # whether settings, such as a shape, get values that suit them


# Tried in turn, until the reference accepts one.
GUESSES = (Guess(1, 16), Guess(2, 64), Guess(1, 224), Guess(1, 16, is_informed=False))


def check_settings(inputs: list[Input], settings: InputSettings) -> None:
    names = [each.name for each in inputs]
    written = {d for each in inputs for d in each.shape or [] if d and isinstance(d, str)}
    dims = sorted({name for dim in written for name in names_in(dim)})
    for key in ("shapes", "inputs", "ranges", "dims"):
        kind, known = ("dimension", dims) if key == "dims" else ("input", names)
        for name in settings[key]:
            if name not in known:
                raise Unfed(
                    f"The config's `{key}` names the {kind} {name!r}, which the model does not "
                    f"have. Its {kind}s: {', '.join(known) or 'none is named'}."
                )


def check_given(inputs: list[Input], given: dict[str, Value], expecting: bool) -> None:
    """`expecting`: outputs are given too, and so no input may be made up."""
    if expecting and len(given) < len(inputs):
        raise Unfed("Expected `outputs` need a file in `inputs` for every input.")
    for spec in inputs:
        value = given.get(spec.name)
        if spec.dtype is not None and isinstance(value, np.ndarray):
            _check_fit(spec, value.shape, "The input file")
            if value.dtype != spec.dtype and not spec.any_dtype:
                raise Unfed(
                    f"The input file for {spec.name} holds {value.dtype}, not {spec.dtype}."
                )


def _check_fit(spec: Input, shape: tuple[int, ...], origin: str) -> None:
    declared = spec.shape
    if declared is not None and (
        len(declared) != len(shape)
        or any(isinstance(dim, int) and dim != size for dim, size in zip(declared, shape))
    ):
        wanted = ", ".join(str(dim) or "?" for dim in declared)
        raise Unfed(f"{origin} has the shape {list(shape)}, but {spec.name} needs [{wanted}].")


def make_inputs(
    inputs: list[Input],
    given: dict[str, Value],
    settings: InputSettings,
    guess: Guess,
    positive: bool,
) -> list[Value]:
    shapes = {name: value.shape for name, value in given.items() if isinstance(value, np.ndarray)}
    for spec in inputs:
        if spec.name in settings["shapes"] and spec.name not in shapes:
            shapes[spec.name] = tuple(settings["shapes"][spec.name])
            _check_fit(spec, shapes[spec.name], "The config's `shapes` entry")
    # A named dimension has one size, whichever input settles it.
    sizes = sizes_in(settings)[0]
    for spec in inputs:
        for dim, size in zip(spec.shape or [], shapes.get(spec.name, ())):
            if dim and isinstance(dim, str):
                sizes.setdefault(dim, size)
    values, formulas = [], mask_formulas(inputs)
    for spec in inputs:
        if spec.name in given:
            values.append(given[spec.name])
            continue
        shape = shapes[spec.name] if spec.name in shapes else _shape(spec, sizes, guess, formulas)
        chosen = spec.step or (spec.suitable if guess.is_informed else None)
        if chosen is not None and spec.name not in settings["ranges"]:
            values.append(np.resize(chosen, shape).astype(spec.dtype))
        else:
            values.append(_draw(spec, shape, settings, positive))
    return values


def sizes_in(settings: InputSettings) -> list[dict[str, int]]:
    """One for each run. A dimension may have a list of sizes, and all such lists are as long."""
    dims = settings["dims"]
    runs = max((len(each) for each in dims.values() if isinstance(each, list)), default=1)
    return [
        {name: size[run] if isinstance(size, list) else size for name, size in dims.items()}
        for run in range(runs)
    ]


def _shape(
    spec: Input, sizes: dict[str, int], guess: Guess, formulas: dict[str, str]
) -> tuple[int, ...]:
    if spec.dtype is None or spec.dtype.kind in "OSU":
        raise Unfed(f"We cannot make up the input {spec.name}. Give it in the config's `inputs`.")
    if spec.shape is None:
        raise Unfed(f"The input {spec.name} has no declared rank. Set `shapes` in the config.")
    shape = []
    for axis, dim in enumerate(spec.shape):
        size = guess.batch if axis == 0 else guess.other
        if isinstance(dim, int):
            size = dim
        elif dim in sizes:
            size = sizes[dim]
        elif dim:
            size = size_of(formulas.get(dim, dim), partial(_settled, sizes, size))
        shape.append(size)
    return tuple(shape)


def _settled(sizes: dict[str, int], guess: int, name: str) -> int:
    return sizes.setdefault(name, guess)


def _draw(spec: Input, shape: tuple[int, ...], settings: InputSettings, positive: bool) -> Value:
    if spec.dtype is None or spec.dtype.kind in "OSU":
        raise Unfed(f"We cannot make up the input {spec.name}. Give it in the config's `inputs`.")
    if np.prod(shape, dtype=np.float64) > LARGEST_INPUT:
        raise Unfed(f"The input {spec.name} would be too large at {list(shape)}.")
    # RandomState's streams are frozen, so that a seed means the same in every NumPy.
    random: Any = np.random.RandomState([settings["seed"] % 2**32, zlib.crc32(spec.name.encode())])
    limits = settings["ranges"].get(spec.name)
    values: Any
    if not is_exact(spec.dtype):
        limits = limits or ((0.1, 1.0) if positive else None)
        values = random.uniform(*limits, size=shape) if limits else random.standard_normal(shape)
    elif limits:
        values = random.randint(int(limits[0]), int(limits[1]) + 1, shape, dtype=np.int64)
    elif spec.bound:
        values = random.randint(0, spec.bound, shape)
    elif "mask" in spec.name.lower():
        values = np.ones(shape)
    elif spec.dtype.name in ("int8", "uint8"):  # Quantized values or pixels.
        values = random.randint(np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max + 1, shape)
    else:  # Valid as an index into almost anything; and as a divisor, on the second try.
        values = random.randint(1 if positive else 0, 2, shape)
    return np.asarray(values).astype(spec.dtype)

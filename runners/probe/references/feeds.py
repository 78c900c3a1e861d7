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
    """Raise Unfed if `settings` name an input or a dimension that `inputs` lack."""
    for key in ("shapes", "inputs", "ranges", "dims"):
        if key == "dims":
            kind = "dimension"
            known = _dimension_names(inputs)
        else:
            kind = "input"
            known = [spec.name for spec in inputs]
        for name in settings[key]:
            if name not in known:
                raise Unfed(
                    f"The config's `{key}` names the {kind} {name!r}, which the model does not "
                    f"have. Its {kind}s: {', '.join(known) or 'none is named'}."
                )


def _dimension_names(inputs: list[Input]) -> list[str]:
    names: set[str] = set()
    for spec in inputs:
        for dim in spec.shape or []:
            if dim and isinstance(dim, str):
                names |= names_in(dim)
    return sorted(names)


def check_given(inputs: list[Input], given: dict[str, Value], expecting: bool) -> None:
    """Raise Unfed if the `given` values do not fit `inputs`.

    `expecting` says that outputs are given too, and so no input may be made up.
    """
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
    if spec.shape is not None and not _fits(shape, spec.shape):
        wanted = ", ".join(str(dim) or "?" for dim in spec.shape)
        raise Unfed(f"{origin} has the shape {list(shape)}, but {spec.name} needs [{wanted}].")


def _fits(shape: tuple[int, ...], declared: list[int | str]) -> bool:
    if len(shape) != len(declared):
        return False
    return not any(isinstance(dim, int) and dim != size for dim, size in zip(declared, shape))


def make_inputs(
    inputs: list[Input],
    given: dict[str, Value],
    settings: InputSettings,
    guess: Guess = GUESSES[0],
    positive: bool = False,
) -> list[Value]:
    """Return a value for each of `inputs`: the `given` one, or one made up as `settings` say.

    `guess` fills in what the settings leave open. With `positive`, the default ranges of floats and
    small integers hold only positive values.
    """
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
    formulas = mask_formulas(inputs)
    values = []
    for spec in inputs:
        if spec.name in given:
            values.append(given[spec.name])
            continue
        shape = shapes.get(spec.name)
        if shape is None:
            shape = _shape(spec, sizes, guess, formulas)
        chosen = _chosen_values(spec, guess)
        if chosen is not None and spec.name not in settings["ranges"]:
            values.append(np.resize(chosen, shape).astype(spec.dtype))
        else:
            values.append(_draw(spec, shape, settings, positive))
    return values


def _chosen_values(spec: Input, guess: Guess) -> float | list[int] | None:
    """Return what to fill the input `spec` with, or None if its values are to be drawn."""
    if spec.step:
        return spec.step
    if guess.is_informed:
        return spec.suitable
    return None


def sizes_in(settings: InputSettings) -> list[dict[str, int]]:
    """Return the sizes that `settings` give to named dimensions, for each run.

    A dimension may have a list of sizes, one for each run. All such lists are as long.
    """
    dims = settings["dims"]
    lengths = [len(size) for size in dims.values() if isinstance(size, list)]
    runs = []
    for run in range(max(lengths, default=1)):
        sizes = {}
        for name, size in dims.items():
            sizes[name] = size[run] if isinstance(size, list) else size
        runs.append(sizes)
    return runs


def _check_is_numeric(spec: Input) -> None:
    if spec.dtype is None or spec.dtype.kind in "OSU":
        raise Unfed(f"We cannot make up the input {spec.name}. Give it in the config's `inputs`.")


def _shape(
    spec: Input, sizes: dict[str, int], guess: Guess, formulas: dict[str, str]
) -> tuple[int, ...]:
    """Choose a shape for `spec`, and add the dimensions that this settles to `sizes`."""
    _check_is_numeric(spec)
    if spec.shape is None:
        raise Unfed(f"The input {spec.name} has no declared rank. Set `shapes` in the config.")
    shape = []
    for axis, dim in enumerate(spec.shape):
        size = guess.batch if axis == 0 and spec.has_batch else guess.other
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
    _check_is_numeric(spec)
    if np.prod(shape, dtype=np.float64) > LARGEST_INPUT:
        raise Unfed(f"The input {spec.name} would be too large at {list(shape)}.")
    # RandomState's streams are frozen, so that a seed means the same in every NumPy.
    seeds = [settings["seed"] % 2**32, zlib.crc32(spec.name.encode())]
    random: Any = np.random.RandomState(seeds)
    limits = settings["ranges"].get(spec.name)
    values: Any
    if not is_exact(spec.dtype):
        if limits:
            values = random.uniform(*limits, size=shape)
        elif positive:
            values = random.uniform(0.1, 1.0, size=shape)
        else:
            values = random.standard_normal(shape)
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

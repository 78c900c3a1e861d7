"""The generator of the `generated-stablehlo` suite."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoowatch_probe.formats.cases import are_identical

from ..parts import may_start_with
from .harnesses import harnesses_by_group
from .interpreter import can_interpret, interpret, may_overflow
from .lowering import as_fed, text_of
from .operands import candidates
from .variety import PREFIX, Case, cases_of

Array = Any


class DataSet(NamedTuple):
    operands: list[Array]
    outputs: list[Array]


def generate(folder: Path, prefix: str = "") -> dict[str, Any]:
    """Write the models whose names start with `prefix`."""
    settings = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)  # Harnesses mean to do that.
        for group, harnesses in harnesses_by_group().items():
            if not may_start_with(f"{PREFIX}{group}-", prefix):
                continue
            for case in cases_of(group, harnesses):
                if case.name.startswith(prefix) and (entry := _write(folder, case)):
                    settings[case.name] = {"tags": ["generated", "stablehlo"], **entry}
    return settings


def _write(folder: Path, case: Case) -> dict[str, Any] | None:
    """Write `case` and its data into `folder`, and return its settings. None if it is no model."""
    operands = next(candidates(case, 0))
    text = text_of(case, operands)
    if "custom_call" in text:  # Only jaxlib could run it.
        return None
    if can_interpret(text):
        data_sets = _data_sets(case, text)
    else:
        data_sets = [DataSet(operands, [])]
    if not data_sets:
        return None
    if case.form == "constant":
        text = text_of(case, data_sets[0].operands, has_constants=True)
        data_sets = [DataSet([], data_sets[0].outputs)]

    heading = f"// jax's harness {case.harness.fullname}\n"
    (folder / f"{case.name}.mlir").write_text(heading + text)
    data = f"data/{case.name}"
    outputs = []
    for number, data_set in enumerate(data_sets):
        _save(folder, f"{data}/{number}/input", [as_fed(value) for value in data_set.operands])
        outputs += _save(folder, f"{data}/{number}/output", data_set.outputs)
    entry: dict[str, Any] = {"data": data} if data_sets[0].operands else {"outputs": outputs}
    if not outputs:  # XLA must not judge alone.
        entry["cross_check"] = True
    return entry


def _data_sets(case: Case, text: str) -> list[DataSet]:
    """Return up to two data sets with defined outputs, for `case`, whose module is `text`."""
    first = _defined_set(case, text, 0)
    if first is None:
        return []
    if case.form == "constant":
        return [first]
    second = _defined_set(case, text, 1)
    if second is None or are_identical(first.operands, second.operands):
        return [first]
    return [first, second]


def _defined_set(case: Case, text: str, number: int) -> DataSet | None:
    """Return the data set `number` of `case`, with finite outputs if any operands give those.

    A compiler that is wrong outside a function's domain would else hide what it does inside.
    """
    fallback = None
    for operands in candidates(case, number):
        inputs = [as_fed(value) for value in operands]
        outputs = interpret(text, inputs)
        if may_overflow(text, inputs, outputs):
            continue
        if all(np.isfinite(output).all() for output in outputs):
            return DataSet(operands, outputs)
        fallback = fallback or DataSet(operands, outputs)
    return fallback


def _save(folder: Path, stem: str, arrays: list[Array]) -> list[str]:
    """Save `arrays` as numbered files, and return their paths from `folder`."""
    files = []
    for index, array in enumerate(arrays):
        file = f"{stem}_{index}.npy"
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / file, array.copy("C"))
        files.append(file)
    return files

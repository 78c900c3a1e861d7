"""Works out what to expect of a right compiler, beyond the outputs of one call."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from zoowatch_probe.formats.cases import DataSet, Value, are_identical, flatten
from zoowatch_probe.formats.reader import Invalid, NoReference, Reader, Rejected, Unfed
from zoowatch_probe.outputs.rounding import (
    Precision,
    Roundings,
    around,
    measure_inside,
    measure_outside,
    store_roundings,
)
from zoowatch_probe.protocol import CaseFacts
from zoowatch_probe.references.other_inputs import other_inputs

_REFUSALS = (Invalid, NoReference, Rejected, Unfed)


def add_expectations(reader: Reader, facts: CaseFacts, sets: list[DataSet]) -> None:
    """Add to a case's `facts` and data `sets` what more runs of the `reader` show.

    That is whether calls can be repeated, a set with other inputs, and what rounding explains.
    If the model is cross-checked, a second reference must confirm the other inputs' outputs too.
    """
    precision = Precision(reader.dtypes, reader.quantized, reader.output_steps)
    is_stateless = _is_stateless(reader, sets[0], facts["given"])
    facts["repeatable"] = is_stateless and not reader.writes_inputs
    # Given outputs may be there to overrule the reference, so it cannot vouch for others.
    wants_other = is_stateless and len(sets) == 1 and not facts["given"]
    if wants_other and (other := _other_set(reader, sets[0])):
        sets.append(other)
        facts["has_other_set"] = True
    for data_set in sets:
        roundings = None
        if is_stateless:
            roundings = _measured(reader, data_set, facts["given"], precision)
        if roundings is None:
            roundings = measure_outside(None, [], data_set["outputs"], precision)
        store_roundings(data_set, roundings)


def _is_stateless(reader: Reader, data_set: DataSet, is_given: bool) -> bool:
    """Tell whether the reference runs `data_set`, and gives the same outputs the next time."""
    try:
        first = reader.run(data_set["inputs"]) if is_given else data_set["outputs"]
        return are_identical(reader.run(data_set["inputs"]), first)
    except _REFUSALS:
        return False


def _other_set(reader: Reader, data_set: DataSet) -> DataSet | None:
    """Return a data set with other inputs than `data_set`, if the model takes them alike."""
    for inputs in other_inputs(data_set["inputs"]):
        with suppress(*_REFUSALS):
            outputs = reader.run(inputs)
            if _outline(outputs) != _outline(data_set["outputs"]):
                continue
            if not reader.is_cross_checked or reader.cross_check(inputs, outputs) is None:
                return {"inputs": inputs, "outputs": outputs}
    return None


def _outline(outputs: list[Value]) -> list[tuple[tuple[int, ...], bool]]:
    """List each output's shape, and whether it has a NaN."""
    return [(array.shape, bool(np.any(array != array))) for array in flatten(outputs)]


def _measured(
    reader: Reader, data_set: DataSet, is_given: bool, precision: Precision
) -> Roundings | None:
    """Return what rounding explains in the outputs of `data_set`, unless the reference fails."""
    inputs = data_set["inputs"]
    try:
        outputs = reader.run(inputs) if is_given else data_set["outputs"]
    except _REFUSALS:
        return None
    precise = outputs
    with suppress(*_REFUSALS):
        precise = reader.run_precisely(inputs) or outputs
    roundings = measure_inside(reader.run_with_noise, inputs, outputs, precise, precision)
    if roundings is None:
        roundings = measure_outside(reader.run, inputs, outputs, precision)
    return around(data_set["outputs"], roundings) if is_given else roundings

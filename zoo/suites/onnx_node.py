"""ONNX's conformance cases, one or a few nodes each, with their own outputs and tolerances.

Axes and shapes that a case passes as inputs stay inputs.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

# ONNX makes their first input with np.empty, so it holds whatever was in memory. Their output has
# no elements, so any values do.
_UNINITIALIZED = {
    "test_groupedmatmul_transB_empty_2_0",
    "test_groupedmatmul_transB_empty_2_0_expanded",
}
# Its outputs are those of a fault that ONNX Runtime admits to, and contradict the spec's text.
_WRONG_OUTPUTS = {"test_roialign_mode_max"}


def generate(folder: Path) -> dict[str, Any]:
    settings = {}
    cases: list[Any] = collect_testcases(None)
    for case in cases:
        graph = case.model.graph
        for number, (inputs, outputs) in enumerate(case.data_sets):
            if case.name in _UNINITIALIZED:
                inputs[0].fill(0)
            data = folder / case.name / f"test_data_set_{number}"
            data.mkdir(parents=True)
            _write_values(data, "input", inputs, graph.input)
            if case.name not in _WRONG_OUTPUTS:
                _write_values(data, "output", outputs, graph.output)
        onnx.save(case.model, folder / case.name / "model.onnx")
        settings[case.name] = {"rtol": case.rtol, "atol": case.atol}
        if case.name in _WRONG_OUTPUTS:
            settings[case.name]["cross_check"] = True
    return settings


def _write_values(folder: Path, role: str, values: Any, declared: Any) -> None:
    for index, value in enumerate(values):
        content = _proto(value, declared[index]).SerializeToString()
        (folder / f"{role}_{index}.pb").write_bytes(content)


def _proto(value: Any, declared: Any) -> Any:
    kind = declared.type.WhichOneof("value")
    if kind == "sequence_type":
        return numpy_helper.from_list(value, declared.name)
    if kind == "optional_type":
        return numpy_helper.from_optional(value, declared.name)
    if isinstance(value, onnx.TensorProto):
        return value
    return numpy_helper.from_array(np.asarray(value), declared.name)

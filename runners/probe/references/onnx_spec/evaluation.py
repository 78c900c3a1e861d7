"""Runs a model on onnx's evaluator, with our operators in place of its own."""

from __future__ import annotations

import copy
import warnings
from contextlib import suppress
from typing import Any, Iterable

import numpy as np
from onnx import helper, numpy_helper, version_converter
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from zoowatch_probe.formats.cases import Value
from zoowatch_probe.references.onnx_sessions import plain_session
from zoowatch_probe.references.onnx_spec import (
    control_flow,
    corners,
    machine_learning,
    recurrent,
    windows,
)

OPERATORS: list[type[OpRun]] = [
    control_flow.Loop,
    control_flow.Optional,
    control_flow.Scan,
    control_flow.SequenceInsert,
    corners.CastLike,
    corners.DequantizeLinear,
    corners.Flatten,
    corners.ReduceLogSumExp,
    corners.Softsign,
    corners.StringNormalizer,
    machine_learning.CategoryMapper,
    machine_learning.LinearRegressor,
    machine_learning.SVMClassifier,
    machine_learning.SVMRegressor,
    machine_learning.Scaler,
    machine_learning.TreeEnsemble,
    machine_learning.TreeEnsembleClassifier,
    machine_learning.TreeEnsembleRegressor,
    recurrent.GRU,
    recurrent.LSTM,
    recurrent.RNN,
    windows.ConvTranspose,
    windows.MaxPool,
    windows.MaxRoiPool,
    windows.RoiAlign,
]
# onnx's evaluator gives most operators their newest meaning, so onnx converts older models first.
_OLDEST_OPSET = 17


def evaluate(
    model: Any, feeds: dict[str, Value], left_to_runtime: Iterable[tuple[str, str]] = ()
) -> list[Value]:
    """Return the outputs of `model` for `feeds`. An operator that fails may raise anything.

    ONNX Runtime computes the operators that are `left_to_runtime`, each a domain and a name.
    """
    for opset in model.opset_import:
        if not opset.domain and opset.version < _OLDEST_OPSET:
            # Where it cannot, the newest meaning is tried. If that is another one, it disagrees.
            with suppress(RuntimeError, version_converter.ConvertError):
                model = version_converter.convert_version(model, _OLDEST_OPSET)
    operators = {(operator.op_domain, operator.__name__): operator for operator in OPERATORS}
    for domain, name in left_to_runtime:
        operators[domain, name] = type(name, (_OnRuntime,), {"op_domain": domain})
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        evaluator = ReferenceEvaluator(model, new_ops=list(operators.values()))
        return list(evaluator.run(None, copy.deepcopy(feeds)))  # Some operators write to inputs.


class _OnRuntime(OpRun):
    """A node that ONNX Runtime computes, as a model of its own."""

    op_schema = None  # Its name may be that of another domain's operator.

    def _run(self, *inputs: Any, **_: Any) -> tuple[Any, ...]:
        # As constants, since no input can have four bits, and some kernels pack only constants.
        given = {name: value for name, value in zip(self.input, inputs) if name}
        constants = [numpy_helper.from_array(value, name) for name, value in given.items()]
        names = [name for name in self.output if name]
        outputs = list(map(helper.make_empty_tensor_value_info, names))
        graph = helper.make_graph([self.onnx_node], "node", [], outputs, constants)
        opsets = [helper.make_opsetid(*opset) for opset in self.run_params["opsets"].items()]
        ir_version = max(helper.find_min_ir_version_for(opsets, ignore_unknown=True), 4)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
        session = plain_session(model.SerializeToString())
        results = dict(zip(names, session.run(None, {})))
        # The evaluator wants an array even for an output that is left out.
        return tuple(results.get(name, np.empty(0)) for name in self.output)

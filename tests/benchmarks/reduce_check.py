"""Polygraphy's check: exits with 42 where a model fails on this TVM as the whole did."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from zoowatch_probe.adapters.tvm.relax.composite import composite_passes


def is_wrong(model, values, failure):
    inputs = {each.name: values[each.name] for each in model.graph.input}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    try:
        module = from_onnx(model)
        for each in composite_passes(None) if failure["pipeline"] == "composite" else []:
            module = each(module)
        machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
        outputs = machine["main"](*map(tvm.runtime.tensor, inputs.values()))
    except Exception as error:
        return failure["outcome"] != "mismatch" and failure["words"] in f"{error!r} {error}"
    outputs = [outputs] if hasattr(outputs, "numpy") else outputs
    # For quantized values, six steps: the most that zoowatch allows them.
    steps = {"f": 0.3, "i": 6} if failure["pipeline"] == "composite" else {}
    return failure["outcome"] == "mismatch" and not all(
        np.allclose(got.numpy() * 1.0, want * 1.0, 1e-3, steps.get(want.dtype.kind, 1e-3), True)
        for got, want in zip(outputs, expected, strict=True)
    )


if __name__ == "__main__":
    sys.exit(42 * is_wrong(onnx.load(sys.argv[1]), np.load(sys.argv[2]), json.loads(sys.argv[3])))

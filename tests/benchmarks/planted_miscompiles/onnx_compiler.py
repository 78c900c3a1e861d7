"""onnx's own evaluator, with the miscompile that the pipeline names."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator, ops
from plants import NEED_A_SUM, PLANTS, Layer

from zoowatch_probe.adapter import Adapter, Program, Skip

PRODUCTS = {"MatMul", "Conv"}


def planted_kernel(name, opset, plant, dtype):
    class Planted(ops.load_op("", name, opset)):
        op_domain = ""

        def _run(self, x, *others, **attributes):
            right = super()._run
            x, *others = (value.astype("float32") for value in (x, *others))
            (y,) = right(x, *others, **attributes)
            layer = Layer(y, dtype, -1, -2, memory=self.__dict__.setdefault("memory", {}))
            if name == "MatMul":
                layer.terms = x.shape[-1]
                layer.product = lambda terms: x[..., terms] @ others[0][..., terms, :]
            elif name == "Conv":
                layer.channel_axis, layer.border_axis, layer.terms = 1, -1, x.shape[1]
                layer.product = lambda terms: right(x[:, terms], others[0][:, terms], **attributes)[
                    0
                ]
            return (plant(layer).astype("float16" if dtype == "float16" else "float32"),)

    Planted.__name__ = name
    return Planted


class PlantedOnnx(Adapter):
    module = "onnx"
    pipelines = (
        "right", "scale", "offset", "border", "channel", "small_values_lost", "peaks_clipped",
        "truncation", "accumulator", "last_term_dropped", "state_between_calls", "stale_border",
        "input_overwritten",
    )  # fmt: skip

    def load(self, model):
        self.dtype = model.path.stem.rpartition("_")[2]
        return onnx.load(model.path)

    def transform(self, module, pipeline):
        self.plant = pipeline["variant"]
        return module

    def compile(self, module, runnable):
        operators = {node.op_type for node in module.graph.node}
        if self.plant in NEED_A_SUM and not operators & PRODUCTS:
            raise Skip("It has no sum.")
        opset = module.opset_import[0].version
        kernels = []
        for name in operators & PRODUCTS or operators:
            kernels.append(planted_kernel(name, opset, PLANTS[self.plant], self.dtype))
        return ReferenceEvaluator(module, new_ops=kernels)

    def bind(self, compiled, inputs, names):
        def call():
            outputs = compiled.run(None, dict(zip(names, inputs, strict=True)))
            if self.plant == "input_overwritten":
                np.put(inputs[0], 0, 0)
            return outputs

        return Program(call)

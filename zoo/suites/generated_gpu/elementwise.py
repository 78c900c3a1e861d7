"""The functions between a network's products. Each dtype calls other routines of the vendor's."""

from __future__ import annotations

from .kernel import Kernel


def activation(kernel: Kernel) -> str:
    kernel.needs_opset(22, "bfloat16")
    kernel.choices.crossed.update(["float32", "bfloat16"])
    x = kernel.tensor("x", [512, 4096])
    kinds = ["", "tanh_gelu", "softplus", "rotary", "quantized"]
    kind = kernel.choose("kind", {label: label for label in kinds})
    if kind == "tanh_gelu":
        cube = kernel.op("Pow", x, kernel.number(3))
        return kernel.op("Mul", x, kernel.op("Tanh", kernel.op("Add", x, cube)))
    if kind == "softplus":
        return kernel.op("Log", kernel.op("Add", kernel.op("Exp", x), kernel.number(1)))
    if kind == "rotary":
        angles = kernel.tensor("angles", [512, 4096])
        turned = kernel.op("Mul", kernel.op("Neg", x), kernel.op("Sin", angles))
        return kernel.op("Add", kernel.op("Mul", x, kernel.op("Cos", angles)), turned)
    if kind == "quantized":
        steps = kernel.op("Round", kernel.op("Div", x, kernel.tensor("scale", [512, 1])))
        return kernel.cast(
            kernel.op("Clip", steps, kernel.number(-128), kernel.number(127)), "int8"
        )
    return kernel.op("Mul", x, kernel.op("Erf", x))


TEMPLATES = [activation]

"""MLIR text that is all StableHLO, run by TensorFlow's XLA. Other MLIR has no reference."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import tensorflow as tf

from zoowatch_probe.formats.cases import Value, dtype_named
from zoowatch_probe.formats.mlir_types import DTYPES
from zoowatch_probe.formats.reader import Builder, Input, NoReference, Reader
from zoowatch_probe.formats.stablehlo_text import OtherDialect, read_module
from zoowatch_probe.formats.xla_calls import xla_function
from zoowatch_probe.references.code_models import OWN_IR


class StablehloReader(Reader):
    def __init__(
        self, path: Path, builder: Builder | None = None, signature: str | None = None
    ) -> None:
        """Open the function called `signature` in the file at `path`, or else `main`.

        If this raises NoReference, the file counts as a compiler's own IR.
        """
        try:
            text, arguments, results = read_module(path, signature)
        except OtherDialect as error:
            raise NoReference(OWN_IR) from error
        self.inputs = [
            Input(f"arg{index}", dtype_named(tensor.dtype), tensor.shape)
            for index, tensor in enumerate(arguments)
        ]
        self.operators = sorted(set(re.findall(r"(?<!#)\b(?:stablehlo|chlo)\.\w+", text)))
        elements = set(re.findall(r"[<x](\w+?\d+)>", re.sub(r"\dx", "<", text)))
        self.dtypes = sorted({DTYPES[element] for element in elements & DTYPES.keys()})
        self.quantized = False
        self.output_steps = [None] * len(results)
        self._call = xla_function(text, results)

    def is_random(self, inputs: list[Value]) -> bool:
        return any(name.startswith("stablehlo.rng") for name in self.operators)

    def cross_check(self, inputs: list[Value], outputs: list[Value]) -> list[Value] | None:
        raise NoReference("no second reference confirms XLA's outputs")

    def run(self, inputs: list[Value]) -> list[Value]:
        try:
            return [np.asarray(output) for output in self._call(*map(tf.constant, inputs))]
        except (tf.errors.OpError, TypeError, ValueError) as error:
            reason = str(getattr(error, "message", error)).strip().partition("\n")[0]
            raise NoReference(f"XLA cannot run the model ({reason[:300]})") from error

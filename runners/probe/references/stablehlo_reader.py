"""MLIR text that is all StableHLO, run by TensorFlow's XLA. Other MLIR has no reference."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

from zoowatch_probe.formats.cases import Value, dtype_named
from zoowatch_probe.formats.mlir_types import DTYPES, Tensor, tensor_of
from zoowatch_probe.formats.reader import Builder, Input, NoReference, Reader
from zoowatch_probe.references.code_models import OWN_IR

_MAIN = re.compile(r"func\.func (?:public )?@main\((.*?)\)\s*->(.*?)\{\s*\n", re.DOTALL)
# Anywhere but in a string.
_COMMENT = re.compile(r'[ \t]*//[^"\n]*$', re.MULTILINE)
# Strings, attributes and locations, from the innermost outwards.
_ASIDE = re.compile(r'"[^"\n]*"|\{[^{}"]*\}|loc\([^()"]*\)')
_TYPE = re.compile(r"tensor<(?:[^<>]|<[^<>]*>)*>")


def _tensors_in(text: str) -> list[Tensor]:
    """Return the types in `text`, which lists a function's parameters or its results."""
    removed = 1
    while removed:
        text, removed = _ASIDE.subn("", text)
    refusal = "XLA runs only a function of tensors with fixed sizes"
    other_types = re.sub(r"%\w+|attributes|[\s:,()]", "", _TYPE.sub("", text))
    if other_types:
        raise NoReference(refusal)
    tensors = []
    for mlir_type in _TYPE.findall(text):
        tensor = tensor_of(mlir_type)
        if tensor is None or "" in tensor.shape:
            raise NoReference(refusal)
        tensors.append(tensor)
    return tensors


class StablehloReader(Reader):
    def __init__(
        self, path: Path, builder: Builder | None = None, signature: str | None = None
    ) -> None:
        """Open the function called `signature` in the file at `path`, or else `main`.

        If this raises NoReference, the file counts as a compiler's own IR.
        """
        text = _COMMENT.sub("", path.read_text("utf-8-sig", errors="replace"))
        if signature not in (None, "main"):  # XLA runs only `main`.
            text = re.sub(r"@main(?![\w$.])", "@main.aside", text)
            text = re.sub(rf"@{re.escape(str(signature))}(?![\w$.])", "@main", text)
        main = _MAIN.search(text)
        if not main or "stablehlo." not in text or "!quant." in text:
            raise NoReference(OWN_IR)
        self.inputs = [
            Input(f"arg{index}", dtype_named(tensor.dtype), tensor.shape)
            for index, tensor in enumerate(_tensors_in(main[1]))
        ]
        self._results = _tensors_in(main[2])
        try:
            self._module = stablehlo.serialize_portable_artifact_str(
                text, stablehlo.get_current_version()
            )
        except ValueError as error:
            raise NoReference("XLA cannot read it") from error
        self.operators = sorted(set(re.findall(r"\bstablehlo\.\w+", text)))
        elements = set(re.findall(r"[<x](\w+?\d+)>", re.sub(r"\dx", "<", text)))
        self.dtypes = sorted({DTYPES[element] for element in elements & DTYPES.keys()})
        self.quantized = False
        self.output_steps = [None] * len(self._results)
        self._call = tf.function(self._call_module, jit_compile=True, autograph=False)

    def _call_module(self, *tensors: Any) -> Any:
        return xla.call_module(
            tensors,
            version=xla.call_module_maximum_supported_version(),
            module=self._module,
            Tout=[result.dtype for result in self._results],
            Sout=[result.shape for result in self._results],
            platforms=["CPU"],
        )

    def check(self) -> None:
        pass

    def is_random(self, inputs: list[Value]) -> bool:
        return any(name.startswith("stablehlo.rng") for name in self.operators)

    def run(self, inputs: list[Value]) -> list[Value]:
        try:
            return [np.asarray(output) for output in self._call(*map(tf.constant, inputs))]
        except (tf.errors.OpError, TypeError, ValueError) as error:
            reason = str(getattr(error, "message", error)).strip().partition("\n")[0]
            raise NoReference(f"XLA cannot run the model ({reason[:300]})") from error

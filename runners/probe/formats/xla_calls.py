"""Runs StableHLO on TensorFlow's XLA. repro.py has a copy of this file's code."""

from __future__ import annotations

from typing import Any, Sequence

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla


def xla_function(text: str, results: Sequence[tuple[str, Any]]) -> Any:
    """Return `main` of the module in `text`, whose `results` have these dtypes and shapes.

    XLA reads and compiles the text at the first call.
    """

    def call(*tensors: Any) -> Any:
        return xla.call_module(
            tensors,
            version=xla.call_module_maximum_supported_version(),
            module=text,
            Tout=[dtype for dtype, _ in results],
            Sout=[shape for _, shape in results],
            platforms=["CPU"],
        )

    return tf.function(call, jit_compile=True, autograph=False)

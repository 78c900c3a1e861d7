"""Finds out whether the MLIR and HLO verifiers reject a known-bad module."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path
from typing import Callable

import tensorflow as tf

from zoowatch_probe.adapters.tensorflow.logs import HLO, MLIR, unfinished_mlir_pass
from zoowatch_probe.job.trials import in_fork

# In the probe's folder, so that one job's answer serves all the later ones.
_ANSWERS = Path("verifiers").absolute()
_SECONDS = 120
# Valid StableHLO with any two types. As HLO, it may not mix precisions.
_MAP = """
module @known {
  func.func public @main(%a: tensor<f32>) -> tensor<i1> {
    %b = stablehlo.convert %a : (tensor<f32>) -> tensor<TYPE>
    %r = "stablehlo.map"(%a, %b) ({
    ^bb0(%p: tensor<f32>, %q: tensor<TYPE>):
      %finite = stablehlo.is_finite %q : (tensor<TYPE>) -> tensor<i1>
      stablehlo.return %finite : tensor<i1>
    }) {dimensions = array<i64>} : (tensor<f32>, tensor<TYPE>) -> tensor<i1>
    return %r : tensor<i1>
  }
}
"""


def is_trusted(checker: str) -> bool:
    """Say whether `checker` accepts a known-good module and rejects a known-bad one.

    Call this before any eager operation. It forks, as a release may abort on the bad module.
    """
    answer = _ANSWERS / checker
    if not answer.exists():
        _ANSWERS.mkdir(exist_ok=True)
        proofs = {MLIR: _mlir_verifies, HLO: _hlo_verifies}
        answer.write_text(str(_holds_in_a_fork(proofs[checker])))
    return answer.read_text() == "True"


def _holds_in_a_fork(proof: Callable[[], bool]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:

        def trial() -> bool:
            os.chdir(scratch)
            os.environ["TF_DUMP_GRAPH_PREFIX"] = scratch
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            try:
                return proof()
            except Exception:  # A release may lack what the proof needs.
                return False

        return bool(in_fork(trial, time.monotonic() + _SECONDS))


def _mlir_verifies() -> bool:
    """Say whether the TFLite converter verifies its IR after each pass.

    The sample reshapes to sizes in a variable, which are wrong only once a pass has made them a
    constant.
    """

    def convert(size: int) -> None:
        model = tf.Module()
        model.sizes = tf.Variable([size])
        model.call = tf.function(
            lambda x: tf.reshape(x, model.sizes), input_signature=[tf.TensorSpec([2, 2])]
        )
        tf.saved_model.save(model, "model", signatures=model.call)
        converter = tf.lite.TFLiteConverter.from_saved_model("model")
        converter.ir_dump_dir = converter.mlir_dump_dir = f"dumps{size}"
        converter.convert()

    convert(4)
    try:
        convert(5)
    except Exception as error:
        # A verifier that ran only at the end would leave no pass unfinished.
        return "'tf.Reshape' op" in str(error) and bool(unfinished_mlir_pass(Path("dumps5")))
    return False


def _hlo_verifies() -> bool:
    """Say whether XLA's verifier refuses a bad module. The log tells after which passes it runs."""
    from tensorflow.compiler.mlir.stablehlo import stablehlo
    from tensorflow.compiler.tf2xla.python import xla

    def run(element: str) -> None:
        serialize = getattr(stablehlo, "serialize_portable_artifact_str", None)
        if not serialize:
            serialize = stablehlo.serialize_portable_artifact
        module = serialize(_MAP.replace("TYPE", element), stablehlo.get_minimum_version())
        options = {"module": module, "Tout": [tf.bool], "Sout": [()], "platforms": ["CPU"]}
        version = xla.call_module_maximum_supported_version()
        call = tf.function(
            lambda x: xla.call_module([x], version=version, **options), jit_compile=True
        )
        call(tf.constant(1.0))

    run("f32")
    try:
        run("f16")
    except Exception as error:
        return "mixed precision is disallowed" in str(error)
    return False

"""Finds out whether a build verifies the IR after each pass, by having a pass break it."""

from __future__ import annotations

import tempfile
from functools import lru_cache
from pathlib import Path

from zoowatch_probe.adapters.iree.errors import errors_in
from zoowatch_probe.adapters.iree.flags import flags_for
from zoowatch_probe.adapters.iree.output_reader import dumps_in
from zoowatch_probe.adapters.iree.process import Compile

SAMPLE = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
# It sets each function's visibility. The verifier takes only public, private and nested.
_SET_VISIBILITY = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["util.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %value = transform.param.constant "VALUE" -> !transform.any_param
    transform.annotate %f "sym_visibility" = %value : !transform.any_op, !transform.any_param
    transform.yield
  }
}
"""


@lru_cache(maxsize=None)
def verifies(flags: tuple[str, ...]) -> bool:
    """Say whether the build verifies with a pipeline's `flags`, which may turn that off."""
    if _verdict_on("public", flags) != "":
        return False
    verdict = _verdict_on("bad", flags)
    return verdict is not None and "visibility" in verdict


def _verdict_on(visibility: str, flags: tuple[str, ...]) -> str | None:
    """Have a pass set `visibility`, and return the verifier's diagnostic, or "" if it accepts.

    Returns None if the compile fails in any other way than by the verdict on that very pass.
    """
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "sample.mlir").write_text(SAMPLE)
        Path(scratch, "script.mlir").write_text(_SET_VISIBILITY.replace("VALUE", visibility))
        arguments = [
            *flags_for("llvm-cpu"),
            *(flag for flag in flags if "transform-spec-filename" not in flag),
            "--iree-preprocessing-transform-spec-filename=script.mlir",
            "--compile-to=preprocessing",
            "--profile-actions-to=-",
            "--mlir-print-ir-after-failure",
            "sample.mlir",
            "-o",
            "out.mlir",
        ]
        names = []  # for each event, the pass that starts, or None where one ends
        with Compile(arguments, Path(scratch)) as process:
            for batch in process.batches():
                names += [timed.event.name for timed in batch]
    if process.status == 0:
        return "" if names else None
    dumps = dumps_in(process.rest)
    errors = errors_in(dumps.ahead)
    if errors and dumps.failed is not None and names[-2:] == ["InterpreterPass", None]:
        return errors[0]
    return None

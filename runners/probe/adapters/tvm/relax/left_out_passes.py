"""The passes of this build that `tvm.compile` leaves out."""

from __future__ import annotations

import contextlib
import re
import warnings
from functools import lru_cache
from typing import Any

import tvm
from tvm import relax

from zoowatch_probe.adapters.tvm.relax.checks import sample_module

# By design, these change the precision, the meaning or the arguments of a model.
_NOT_EQUIVALENT = re.compile(r"MixedPrecision|FastMath|ForTraining|Params|^Lazy")


@lru_cache(maxsize=None)
def argument_free_passes() -> dict[str, Any]:
    """Return the passes that need no arguments, by the names of their factories."""
    passes = {}
    for name in sorted(dir(relax.transform)):
        if not name[0].isupper():
            continue
        with contextlib.suppress(Exception), warnings.catch_warnings():
            # Of two names for one pass, one has a warning, and is left out by this.
            warnings.simplefilter("error")
            candidate = getattr(relax.transform, name)()
            if isinstance(candidate, tvm.transform.Pass):
                passes[name] = candidate
    return passes


@lru_cache(maxsize=None)
def left_out_passes() -> dict[str, Any]:
    """Return the argument-free passes that the default pipeline lacks, and that keep results."""
    usual = set()

    class Names:
        def run_before_pass(self, module: Any, info: Any) -> None:
            usual.add(str(info.name))

    with tvm.transform.PassContext(instruments=[tvm.instrument.pass_instrument(Names)()]):
        relax.get_pipeline("default")(sample_module())
    return {
        name: candidate
        for name, candidate in argument_free_passes().items()
        if name not in usual and not _NOT_EQUIVALENT.search(name)
    }

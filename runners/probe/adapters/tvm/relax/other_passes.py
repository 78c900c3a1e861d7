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
    """By the names of their factories. Of two names for one pass, the later has a warning."""
    found = {}
    for name in sorted(filter(lambda each: each[0].isupper(), dir(relax.transform))):
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("error")
            if isinstance(made := getattr(relax.transform, name)(), tvm.transform.Pass):
                found[name] = made
    return found


@lru_cache(maxsize=None)
def left_out_passes() -> dict[str, Any]:
    usual = set()

    class Names:
        def run_before_pass(self, module: Any, info: Any) -> None:
            usual.add(str(info.name))

    with tvm.transform.PassContext(instruments=[tvm.instrument.pass_instrument(Names)()]):
        relax.get_pipeline("default")(sample_module())
    return {
        name: each
        for name, each in argument_free_passes().items()
        if name not in usual and not _NOT_EQUIVALENT.search(name)
    }

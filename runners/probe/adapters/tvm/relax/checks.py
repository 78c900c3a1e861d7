"""Type-checks and fingerprints Relax modules, doing no work twice for IR that has not changed."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import tvm
from tvm import relax

from zoowatch_probe.adapters.tvm.moved_names import PRIM_FUNC
from zoowatch_probe.adapters.tvm.relax.hashes import Hasher
from zoowatch_probe.adapters.tvm.trusted_checkers import (
    SAMPLE_SHAPE,
    Checker,
    Functions,
    as_checker,
    by_name,
    fingerprint,
    first_sound,
    tir_checker,
)
from zoowatch_probe.trace import Checks, Inspection


def _sample_type() -> Any:
    tensor_type = getattr(relax, "TensorStructInfo", None) or relax.TensorType
    return tensor_type(SAMPLE_SHAPE, "float32")


def sample_module() -> Any:
    builder = relax.BlockBuilder()
    x = relax.Var("x", _sample_type())
    with builder.function("main", [x]):
        with builder.dataflow():
            output = builder.emit_output(relax.op.nn.softmax(relax.op.add(x, x)))
        builder.emit_func_output(output)
    return builder.get()


def _samples() -> tuple[Any, Any]:
    """Return a known-good module, and a known-bad one, which uses a variable that nothing binds."""
    good = sample_module()
    unbound = relax.Function([], good["main"].body, _sample_type())
    return good, tvm.IRModule({"main": unbound})


@lru_cache(maxsize=None)
def relax_checker() -> Checker | None:
    return first_sound([as_checker(lambda module: relax.analysis.well_formed(module))], _samples)


class RelaxInspector:
    def __init__(self) -> None:
        # Relax's hash leaves out the types of expressions, which its checker reads.
        self._relax = Functions(relax_checker(), by_hash=False, hasher=Hasher())
        # Most TIR passes rebuild every function and change none.
        self._tir = Functions(tir_checker(), by_hash=True)
        # Holding a module's table of functions makes TVM copy that too before any change.
        self._last: tuple[Any, Inspection] | None = None

    def inspect(self, module: Any, name: str = "", after: bool = True) -> Inspection:
        table = module.functions
        if self._last is None or not table.same_as(self._last[0]):
            self._last = table, self._inspect(module)
        return self._last[1]

    def _inspect(self, module: Any) -> Inspection:
        items = by_name(module)
        relax_functions = [
            function for _, function in items if isinstance(function, relax.Function)
        ]
        tir_functions = [function for _, function in items if isinstance(function, PRIM_FUNC)]
        checks: Checks = {}
        hashes = []
        if relax_functions:  # Its checker also reads which globals exist.
            self._relax.update(module, relax_functions, [variable for variable, _ in items])
            checks["relax"] = self._relax.diagnostic
            hashes.append(self._relax.hash)
        if tir_functions:
            self._tir.update(module, tir_functions, [])
            checks["tir"] = self._tir.diagnostic
            hashes.append(self._tir.hash)
        if not items and relax_checker():
            checks["empty"] = ""
        names = [str(variable.name_hint) for variable, _ in items]
        return Inspection(checks, fingerprint(hashes, names))

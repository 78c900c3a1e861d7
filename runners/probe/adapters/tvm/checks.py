"""Type-checks and fingerprints Relax modules, doing no work twice for IR that has not changed."""

from __future__ import annotations

import hashlib
import importlib
from functools import lru_cache
from typing import Any, Callable, Iterator

import tvm
from tvm import relax

from ...trace import Checks, Inspection

LONGEST_DIAGNOSTIC = 2_000
# Newest first. Where an older namespace lingers, its checker rejects healthy IR.
TIR_NAMESPACES = ("s_tir", "tirx", "tir")
SAMPLE_SHAPE = (32, 32)

Checker = Callable[[Any], Any]


def _namespaces(suffix: str = "") -> Iterator[Any]:
    for name in TIR_NAMESPACES:
        try:
            yield importlib.import_module(f"tvm.{name}{suffix}")
        except ImportError:
            continue


tir = next(space for space in _namespaces() if hasattr(space, "PrimFunc"))
structural_hash = tvm.ir.structural_hash if hasattr(tvm.ir, "structural_hash") else None
if structural_hash is None:
    from tvm_ffi import structural_hash  # type: ignore[no-redef]


def _sample_type() -> Any:
    return (getattr(relax, "TensorStructInfo", None) or relax.TensorType)(SAMPLE_SHAPE, "float32")


def sample_module() -> Any:
    """softmax(x @ x + x). As in real layers, its softmax needs buffers beyond the stack."""
    builder = relax.BlockBuilder()
    x = relax.Var("x", _sample_type())
    with builder.function("main", [x]):
        with builder.dataflow():
            output = builder.emit_output(
                relax.op.nn.softmax(relax.op.add(relax.op.matmul(x, x), x))
            )
        builder.emit_func_output(output)
    return builder.get()


def _relax_samples() -> tuple[Any, Any]:
    good = sample_module()
    unbound = relax.Function([], good["main"].body, _sample_type())
    return good, tvm.IRModule({"main": unbound})


def _tir_samples() -> tuple[Any, Any]:
    builder = relax.BlockBuilder()
    x = relax.Var("x", _sample_type())
    # Made with no pass, as a broken pass must not make the checker look broken.
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit_te(tvm.topi.nn.matmul, x, x))
    unbound = tir.PrimFunc([], tir.Evaluate(tir.Var("x", "int32")))
    return builder.get(), tvm.IRModule({"main": unbound})


def _diagnose(checker: Checker, module: Any) -> str:
    try:
        # Some versions return a bool, and others None or an exception.
        return "The module is not well formed." if checker(module) is False else ""
    except Exception as error:
        return (str(error).strip() or type(error).__name__)[:LONGEST_DIAGNOSTIC]


def _first_sound(candidates: list[Any], samples: Callable[[], tuple[Any, Any]]) -> Checker | None:
    try:
        good, bad = samples()
    except Exception:
        return None
    sound = (c for c in candidates if c and not _diagnose(c, good) and _diagnose(c, bad))
    return next(sound, None)


@lru_cache(maxsize=None)
def trusted_checkers() -> dict[str, Checker]:
    """Those that accept a known-good module and reject a known-bad one."""
    for_tir = [getattr(space, "verify_well_formed", None) for space in _namespaces(".analysis")]
    found = {
        "relax": _first_sound([getattr(relax.analysis, "well_formed", None)], _relax_samples),
        "tir": _first_sound(for_tir, _tir_samples),
    }
    return {name: checker for name, checker in found.items() if checker}


class _Part:
    """The functions of one kind in the module last seen, and what was found about them."""

    def __init__(self, name: str) -> None:
        self.checker = trusted_checkers().get(name)
        # Holding these makes TVM copy a function to change it, so that identity means unchanged.
        self.objects: list[Any] = []
        self.hash: int | None = None
        self.diagnostic: str | None = None

    def update(self, module: Any, functions: list[Any], context: list[Any], by_hash: bool) -> None:
        objects = functions + context
        if len(objects) == len(self.objects) and all(map(_same, objects, self.objects)):
            return
        self.objects = objects
        before = self.hash
        try:
            # All in one call, so that a variable shared between two functions changes the hash.
            self.hash = structural_hash(functions, True)  # type: ignore[misc]
        except Exception:
            self.hash = None
        if self.checker and not (by_hash and self.hash is not None and self.hash == before):
            self.diagnostic = _diagnose(self.checker, module)


def _same(one: Any, other: Any) -> bool:
    return bool(one.same_as(other))


class Inspector:
    def __init__(self) -> None:
        self._relax = _Part("relax")
        self._tir = _Part("tir")

    def inspect(self, module: Any) -> Inspection:
        items = sorted(module.functions.items(), key=lambda item: item[0].name_hint)
        high = [function for _, function in items if isinstance(function, relax.Function)]
        low = [function for _, function in items if isinstance(function, tir.PrimFunc)]
        checks: Checks = {}
        hashes = []
        if high:
            # Relax's hash leaves out the types of expressions, which its checker reads. That
            # checker also reads which globals exist.
            self._relax.update(module, high, [name for name, _ in items], by_hash=False)
            checks["relax"] = self._relax.diagnostic
            hashes.append(self._relax.hash)
        if low:
            # Most TIR passes rebuild every function and change none.
            self._tir.update(module, low, [], by_hash=True)
            checks["tir"] = self._tir.diagnostic
            hashes.append(self._tir.hash)
        if not items and trusted_checkers():
            checks["empty"] = ""
        if None in hashes:
            return Inspection(checks)
        content = repr((hashes, [str(name.name_hint) for name, _ in items])).encode()
        return Inspection(checks, hashlib.sha256(content).hexdigest()[:16])

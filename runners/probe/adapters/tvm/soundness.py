"""Type checkers that have earned trust, and the one for TIR, which both IRs lower to."""

from __future__ import annotations

import importlib
from functools import lru_cache
from typing import Any, Callable

from zoowatch_probe.adapters.tvm.copies import is_unchanged
from zoowatch_probe.adapters.tvm.errors import essence
from zoowatch_probe.adapters.tvm.names import IRModule, find, tir
from zoowatch_probe.trace import fingerprint_of

LONGEST_DIAGNOSTIC = 2_000
# Newest first. Where an older namespace lingers, its checker rejects healthy IR.
TIR_NAMESPACES = ("s_tir", "tirx", "tir")
# As in real layers, the sample's softmax then needs buffers beyond the stack.
SAMPLE_SHAPE = (32, 32)

# Gives "" for a module that it accepts, and else its diagnostic.
Checker = Callable[[Any], str]


@lru_cache(maxsize=None)
def _structural_hash() -> Callable[[Any], Any]:
    if hasher := find("ir.structural_hash"):
        return lambda objects: hasher(objects, True)
    if hasher := find("relay.analysis.structural_hash"):  # It takes one function or type.
        return lambda objects: hash(tuple(map(hasher, objects)))
    return lambda objects: importlib.import_module("tvm_ffi").structural_hash(objects, True)


def hash_of(objects: Any) -> int | None:
    try:
        return int(_structural_hash()(objects))
    except Exception:
        return None


def fingerprint(hashes: list[int | None], names: list[str]) -> str | None:
    content = repr((hashes, names)).encode()
    return None if None in hashes else fingerprint_of(content)


def as_checker(check: Callable[[Any], Any]) -> Checker:
    def diagnose(module: Any) -> str:
        try:
            # Some versions return a bool, and others None or an exception.
            result = check(module)
            return "The module is not well formed." if result is not None and not result else ""
        except Exception as error:
            return (essence(str(error)) or type(error).__name__)[:LONGEST_DIAGNOSTIC]

    return diagnose


def first_sound(
    candidates: list[Checker], samples: Callable[[], tuple[Any, Any]]
) -> Checker | None:
    """The first that accepts a known-good module and rejects a known-bad one."""
    try:
        good, bad = samples()
    except Exception:
        return None
    return next((check for check in candidates if check(good) == "" and check(bad)), None)


def _tir_samples() -> tuple[Any, Any]:
    # Made with no pass, as a broken pass must not make the checker look broken.
    te = find("te")
    x = te.placeholder(SAMPLE_SHAPE)
    good = te.create_prim_func([x, find("topi.nn.softmax")(x)])
    unbound = tir.PrimFunc([], tir.Evaluate(tir.Var("x", "int32")))
    return IRModule({"main": good}), IRModule({"main": unbound})


@lru_cache(maxsize=None)
def tir_checker() -> Checker | None:
    found = (find(f"{space}.analysis.verify_well_formed") for space in TIR_NAMESPACES)
    return first_sound([as_checker(check) for check in found if check], _tir_samples)


class Functions:
    """The functions of one kind in the module last seen, and what was found about them."""

    def __init__(
        self, checker: Checker | None, by_hash: bool, hasher: Callable[[Any], int | None] = hash_of
    ) -> None:
        """With `by_hash`, functions with an equal hash are not checked again."""
        self._checker = checker
        self._by_hash = by_hash
        self._hasher = hasher
        # Holding these makes TVM copy a function to change it, so that identity means unchanged.
        self._objects: list[Any] = []
        self.hash: int | None = None
        self.diagnostic: str | None = None

    def update(self, module: Any, functions: list[Any], context: list[Any]) -> None:
        earlier, self._objects = self._objects, functions + context
        if len(earlier) == len(self._objects) and all(map(is_unchanged, earlier, self._objects)):
            return
        # All in one call, so that a variable shared between two functions changes the hash.
        before, self.hash = self.hash, self._hasher(functions)
        if self._checker and not (self._by_hash and self.hash is not None and self.hash == before):
            self.diagnostic = self._checker(module)


def by_name(module: Any) -> list[tuple[Any, Any]]:
    return sorted(module.functions.items(), key=lambda item: str(item[0].name_hint))

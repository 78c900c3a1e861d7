"""Type checkers that have earned trust, and the one for TIR, which both IRs lower to."""

from __future__ import annotations

import importlib
from functools import lru_cache
from typing import Any, Callable

from zoowatch_probe.adapters.tvm.errors import essence
from zoowatch_probe.adapters.tvm.moved_names import IRModule, find, tir
from zoowatch_probe.adapters.tvm.tir_conventions import TIR_NAMESPACES, past_conventions
from zoowatch_probe.adapters.tvm.unchanged_functions import is_unchanged
from zoowatch_probe.trace import fingerprint_of

LONGEST_DIAGNOSTIC = 2_000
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
    if None in hashes:
        return None
    return fingerprint_of(repr((hashes, names)).encode())


def as_checker(check: Callable[[Any], Any]) -> Checker:
    """Wrap one of TVM's `check` functions, so that it answers as a Checker does."""

    def diagnose(module: Any) -> str:
        try:
            # Some versions return a bool, and others None or an exception.
            result = check(module)
            if result is None or result:
                return ""
            return "The module is not well formed."
        except Exception as error:
            return (essence(str(error)) or type(error).__name__)[:LONGEST_DIAGNOSTIC]

    return diagnose


def first_sound(
    candidates: list[Checker], samples: Callable[[], tuple[Any, Any]]
) -> Checker | None:
    """Return the first of `candidates` that accepts the good one of `samples`, and not the bad."""
    try:
        good, bad = samples()
    except Exception:
        return None
    for check in candidates:
        if check(good) == "" and check(bad):
            return check
    return None


def _tir_samples() -> tuple[Any, Any]:
    # Made with no pass, as a broken pass must not make the checker look broken.
    te = find("te")
    x = te.placeholder(SAMPLE_SHAPE)
    good = te.create_prim_func([x, find("topi.nn.softmax")(x)])
    unbound = tir.PrimFunc([], tir.Evaluate(tir.Var("x", "int32")))
    return IRModule({"main": good}), IRModule({"main": unbound})


@lru_cache(maxsize=None)
def tir_checker() -> Checker | None:
    candidates = []
    for namespace in TIR_NAMESPACES:
        if check := find(f"{namespace}.analysis.verify_well_formed"):
            candidates.append(past_conventions(as_checker(check)))
    return first_sound(candidates, _tir_samples)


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
        """Hash the `functions` of `module` and check it, unless they and `context` are unchanged.

        `context` is whatever else of the module the checker reads.
        """
        earlier = self._objects
        self._objects = functions + context
        if len(earlier) == len(self._objects) and all(map(is_unchanged, earlier, self._objects)):
            return
        earlier_hash = self.hash
        # All in one call, so that a variable shared between two functions changes the hash.
        self.hash = self._hasher(functions)
        if self._by_hash and self.hash is not None and self.hash == earlier_hash:
            return
        if self._checker:
            self.diagnostic = self._checker(module)


def by_name(module: Any) -> list[tuple[Any, Any]]:
    return sorted(module.functions.items(), key=lambda item: str(item[0].name_hint))

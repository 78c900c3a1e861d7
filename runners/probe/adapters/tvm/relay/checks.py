"""Type-checks and fingerprints Relay modules, without changing them."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any, Callable

from tvm import relay

from zoowatch_probe.adapters.tvm.errors import essence
from zoowatch_probe.adapters.tvm.names import PRIM_FUNC, IRModule, transform
from zoowatch_probe.adapters.tvm.relay import diagnostics
from zoowatch_probe.adapters.tvm.soundness import (
    LONGEST_DIAGNOSTIC,
    SAMPLE_SHAPE,
    Checker,
    Functions,
    by_name,
    fingerprint,
    first_sound,
    hash_of,
    tir_checker,
)
from zoowatch_probe.trace import Checks, Inspection


def sample_module() -> Any:
    x = relay.var("x", shape=SAMPLE_SHAPE)
    return IRModule.from_expr(relay.Function([x], relay.nn.softmax(x + x)))


def _samples() -> tuple[Any, Any]:
    x, y = relay.var("x", shape=(2,)), relay.var("y", shape=(3,))
    # Not from_expr, which in early 2020 would itself refuse it.
    return sample_module(), IRModule({"main": relay.Function([x, y], x + y)})


def _ill_formed(module: Any) -> str:
    for name, function in by_name(module):
        if isinstance(function, relay.Function) and not relay.analysis.well_formed(function):
            return f"The function {name.name_hint} binds a variable twice, or out of scope."
    return ""


def _infer(module: Any) -> str:
    diagnostics.take()
    try:
        # A context of its own, as inference leaves state in the current one.
        with transform.PassContext():
            return _ill_formed(relay.transform.InferType()(module))
    except Exception as error:
        return "\n".join(diagnostics.take()) or essence(str(error)) or type(error).__name__


def check_a_copy(module: Any, mute: Callable[[], None] = lambda: None) -> str:
    """Inference writes types into the IR that it reads, so it runs in a fork: an exact copy."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            mute()
            nowhere = os.open(os.devnull, os.O_WRONLY)
            for descriptor in (1, 2):
                os.dup2(nowhere, descriptor)
            os.write(writing, b"=" + _infer(module)[:LONGEST_DIAGNOSTIC].encode(errors="replace"))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as answer:
        text = answer.read().decode()
    os.waitpid(child, 0)
    return text[1:] if text else "Type inference died on this module."


@lru_cache(maxsize=None)
def relay_checker() -> Checker | None:
    return first_sound([check_a_copy], _samples)


class RelayInspector:
    def __init__(self, mute: Callable[[], None]) -> None:
        """`mute` stops the reporting of passes, in the copy."""
        self._mute = mute
        self._relay = Functions(None, by_hash=True)
        self._tir = Functions(tir_checker(), by_hash=True)
        # By fingerprint, as Relay goes back and forth between a module and small helper ones.
        self._known: dict[str, str] = {}

    def inspect(self, module: Any, name: str, after: bool) -> Inspection:
        if name == "InferType" and not after:
            return Inspection({})  # It is about to make that very check.
        items = by_name(module)
        high = [function for _, function in items if isinstance(function, relay.Function)]
        low = [function for _, function in items if isinstance(function, PRIM_FUNC)]
        checks: Checks = {}
        hashes = []
        if low:
            self._tir.update(module, low, [])
            checks["tir"] = self._tir.diagnostic
            hashes.append(self._tir.hash)
        if high:
            self._relay.update(module, high, [])
            hashes += [
                self._relay.hash,
                hash_of(
                    [
                        t
                        for _, t in sorted(
                            module.type_definitions.items(), key=lambda item: str(item[0].name_hint)
                        )
                    ]
                ),
            ]
        mark = fingerprint(hashes, [str(each.name_hint) for each, _ in items])
        if high:
            checks["relay"] = self._check(module, mark, inferred=name == "InferType")
        if len(high) + len(low) < len(items):
            checks["other"] = None
        if not items and relay_checker():
            checks["empty"] = ""
        return Inspection(checks, mark)

    def _check(self, module: Any, mark: str | None, inferred: bool) -> str | None:
        if not relay_checker():
            return None
        if mark in self._known:
            return self._known[mark]
        diagnostic = _ill_formed(module) if inferred else check_a_copy(module, self._mute)
        if mark:
            self._known[mark] = diagnostic
        return diagnostic

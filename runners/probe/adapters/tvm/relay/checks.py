"""Type-checks and fingerprints Relay modules, without changing them."""

from __future__ import annotations

import json
import os
from functools import lru_cache
from typing import Any, Callable

from tvm import relay

from zoowatch_probe.adapter import Missing
from zoowatch_probe.adapters.tvm.errors import essence
from zoowatch_probe.adapters.tvm.moved_names import PRIM_FUNC, IRModule, transform
from zoowatch_probe.adapters.tvm.relay import diagnostics
from zoowatch_probe.adapters.tvm.relay.tensor_types import tensors_of
from zoowatch_probe.adapters.tvm.trusted_checkers import (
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
from zoowatch_probe.server.lifetime import FROM_OUTSIDE
from zoowatch_probe.trace import Checks, Inspection


def sample_module() -> Any:
    x = relay.var("x", shape=SAMPLE_SHAPE)
    return IRModule.from_expr(relay.Function([x], relay.nn.softmax(x + x)))


def _samples() -> tuple[Any, Any]:
    """Return a known-good module, and a known-bad one, which adds shapes that do not fit."""
    x = relay.var("x", shape=(2,))
    y = relay.var("y", shape=(3,))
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


def _in_a_copy(work: Callable[[], Any], mute: Callable[[], None]) -> Any:
    """Return what `work` gives, as JSON, or None if it dies. `mute` stops the reporting of passes.

    Inference writes types into the IR that it reads, so it runs in a fork, on an exact copy.
    Raises Missing if that is killed from outside, which says nothing of the IR.
    """
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            mute()
            nowhere = os.open(os.devnull, os.O_WRONLY)
            for descriptor in (1, 2):
                os.dup2(nowhere, descriptor)
            text = json.dumps(work())
            with os.fdopen(writing, "w") as answer:
                answer.write(text)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as answer:
        text = answer.read()
    _, status = os.waitpid(child, 0)
    if os.WIFSIGNALED(status) and os.WTERMSIG(status) in FROM_OUTSIDE:
        raise Missing("Type inference was killed from outside, perhaps for lack of memory.")
    return json.loads(text or "null")


def check_a_copy(module: Any, mute: Callable[[], None] = lambda: None) -> str:
    """Return the type errors of `module`, or "". `mute` stops the reporting of passes."""
    diagnostic = _in_a_copy(lambda: _infer(module)[:LONGEST_DIAGNOSTIC], mute)
    if diagnostic is None:
        return "Type inference died on this module."
    return str(diagnostic)


def inferred_tensors(module: Any, mute: Callable[[], None]) -> Any:
    """Return the `tensors_of` the well-typed `module`, whose types may not be inferred yet."""

    def infer_and_read() -> Any:
        with transform.PassContext():
            return tensors_of(relay.transform.InferType()(module))

    if module["main"]._checked_type_ is None:
        return _in_a_copy(infer_and_read, mute)
    return tensors_of(module)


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
        relay_functions = [
            function for _, function in items if isinstance(function, relay.Function)
        ]
        tir_functions = [function for _, function in items if isinstance(function, PRIM_FUNC)]
        checks: Checks = {}
        hashes = []
        if tir_functions:
            self._tir.update(module, tir_functions, [])
            checks["tir"] = self._tir.diagnostic
            hashes.append(self._tir.hash)
        if relay_functions:
            self._relay.update(module, relay_functions, [])
            hashes += [self._relay.hash, _hash_of_types(module)]
        digest = fingerprint(hashes, [str(variable.name_hint) for variable, _ in items])
        if relay_functions:
            checks["relay"] = self._check(module, digest, inferred=name == "InferType")
        if len(relay_functions) + len(tir_functions) < len(items):
            checks["other"] = None
        if not items and relay_checker():
            checks["empty"] = ""
        return Inspection(checks, digest)

    def _check(self, module: Any, digest: str | None, inferred: bool) -> str | None:
        """Return the diagnostic for `module`, whose fingerprint is `digest`.

        If its types have just been `inferred`, only its form is left to check.
        """
        if not relay_checker():
            return None
        if digest in self._known:
            return self._known[digest]
        diagnostic = _ill_formed(module) if inferred else check_a_copy(module, self._mute)
        if digest:
            self._known[digest] = diagnostic
        return diagnostic


def _hash_of_types(module: Any) -> int | None:
    items = sorted(module.type_definitions.items(), key=lambda item: str(item[0].name_hint))
    return hash_of([definition for _, definition in items])

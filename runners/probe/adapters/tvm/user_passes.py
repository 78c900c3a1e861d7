"""Turns what a pipeline in the config names into a pass."""

from __future__ import annotations

import inspect
from typing import Any

import tvm

from zoowatch_probe.adapter import UncallablePass
from zoowatch_probe.adapters.tvm.names import transform
from zoowatch_probe.factories import find_factory
from zoowatch_probe.protocol import FactoryCall

_REMEDY = "Name a function that takes the module, or one that takes nothing and returns a pass."


def make_pass(step: FactoryCall) -> Any:
    name, made = step["function"], find_factory(step, tvm)
    if not isinstance(made, transform.Pass) and not _takes_the_module(made, name):
        made = made()
    if isinstance(made, transform.Pass):
        return made
    if not callable(made):
        raise UncallablePass(f"{name}() returned {type(made).__name__}. Return a pass.")

    def run(module: Any, _: Any) -> Any:
        changed = made(module)
        # Relay's partitioners return a pair, with the options of their codegen.
        return changed[0] if isinstance(changed, tuple) else changed

    return transform.module_pass(run, 0, name)


def _takes_the_module(found: Any, name: str) -> bool:
    """Or else it is a factory that takes nothing. Raises Missing if it is neither."""
    if not callable(found):
        raise UncallablePass(f"{name} is no function. {_REMEDY}")
    try:
        parameters = inspect.signature(found).parameters.values()
    except ValueError:  # It is native.
        return False
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    needed = [each.name for each in named if each.default is each.empty]
    # A compiler names its factories like classes, and some need a setting.
    if len(needed) > 1 or (needed and name.rpartition(".")[2][:1].isupper()):
        raise UncallablePass(f"{name} needs {', '.join(needed)}. {_REMEDY}")
    return bool(needed)

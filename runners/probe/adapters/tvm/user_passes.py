"""Turns what a pipeline in the config names into a pass."""

from __future__ import annotations

import inspect
from typing import Any

import tvm

from zoowatch_probe.adapter import UncallablePass
from zoowatch_probe.adapters.tvm.moved_names import transform
from zoowatch_probe.factories import find_factory
from zoowatch_probe.protocol import FactoryCall

_REMEDY = "Name a function that takes the module, or one that takes nothing and returns a pass."


def make_pass(step: FactoryCall) -> Any:
    """Return the pass that `step` names: a pass, a function of the module, or a factory of one."""
    name = step["function"]
    function = find_factory(step, tvm)
    if not isinstance(function, transform.Pass) and not _takes_the_module(function, name):
        function = function()
    if isinstance(function, transform.Pass):
        return function
    if not callable(function):
        raise UncallablePass(f"{name}() returned {type(function).__name__}. Return a pass.")

    def run(module: Any, _: Any) -> Any:
        changed = function(module)
        # Relay's partitioners return a pair, with the options of their codegen.
        if isinstance(changed, tuple):
            return changed[0]
        return changed

    return transform.module_pass(run, 0, name)


def _takes_the_module(function: Any, name: str) -> bool:
    """Say whether `function` takes the module, or else is a factory that takes nothing.

    Raises UncallablePass if it is neither. `name` is what the config calls it.
    """
    if not callable(function):
        raise UncallablePass(f"{name} is no function. {_REMEDY}")
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # It is native.
        return False
    needed = []
    for parameter in parameters:
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if not is_variadic and parameter.default is parameter.empty:
            needed.append(parameter.name)
    # A compiler names its factories like classes, and some need a setting.
    if len(needed) > 1 or (needed and name.rpartition(".")[2][:1].isupper()):
        raise UncallablePass(f"{name} needs {', '.join(needed)}. {_REMEDY}")
    return bool(needed)

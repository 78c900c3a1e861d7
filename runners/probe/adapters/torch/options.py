"""Turns a pipeline into torch.compile's arguments. A reproducer holds a copy of this file."""

import ast
import copy
import inspect
import operator
from typing import Any, Callable, Dict, List, Optional, Tuple

import torch

INDUCTOR = "inductor"
REGION = "compiled_region"
_ARGUMENTS = ("backend", "mode", "dynamic", "fullgraph")
_BUILT_IN = {"aot_eager": ["backend=aot_eager"], "freezing": ["freezing=True"]}


class NoSuchOption(LookupError):
    pass


def apply_flags(variant: "Optional[str]", flags: "List[str]") -> "Dict[str, Any]":
    """Apply the settings of `variant` and `flags`, and return the arguments for torch.compile.

    Inductor's settings hold for the whole process, as Dynamo reads some too.
    """
    arguments = {}
    for name, value in map(_parsed, [*_BUILT_IN.get(variant or "", []), *flags]):
        if name in _ARGUMENTS:
            arguments[name] = value
            continue
        try:
            operator.attrgetter(name)(torch._inductor.config)
        except AttributeError:
            raise NoSuchOption(f"This build's Inductor has no setting {name}.") from None
        setattr(torch._inductor.config, name, value)
    backend = arguments.get("backend", INDUCTOR)
    if backend not in torch._dynamo.list_backends(None):  # None also lists those for debugging.
        known = ", ".join(torch._dynamo.list_backends())
        raise NoSuchOption(f"This build has no backend {backend}. It has: {known}.")
    return arguments


def compile_module(module: Any, arguments: "Dict[str, Any]") -> Any:
    """Return `module` under torch.compile, with these `arguments`, and leave it as it is.

    If it has a submodule called `compiled_region`, only that is compiled, and the rest calls it.
    """
    children = dict(module.named_children()) if isinstance(module, torch.nn.Module) else {}
    if REGION not in children:
        return torch.compile(module, **arguments)
    caller = copy.copy(module)
    caller._modules = {**module._modules, REGION: torch.compile(children[REGION], **arguments)}
    return caller


def _parsed(flag: str) -> "Tuple[str, Any]":
    name, is_set, text = (part.strip() for part in flag.partition("="))
    if not is_set or not all(map(str.isidentifier, name.split("."))):
        raise NoSuchOption(f"torch.compile has no flag {flag!r}. Write NAME=VALUE.")
    if text in ("true", "false"):
        return name, text == "true"
    try:
        return name, ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return name, text


def add_step(
    step: Any, add_pass: "Callable[[Any], None]", use_backend: "Callable[[Any], None]"
) -> bool:
    """Hand `step` to `add_pass` or to `use_backend`, or return False if it suits neither.

    A pass takes a graph, and a backend a module and its inputs.
    """
    if callable(step) and not _needed(step):  # It is a factory for one of those.
        step = step()
    if not callable(step):
        return False
    count = _needed(step)
    if count == 1:
        add_pass(step)
    elif count == 2:
        use_backend(step)
    return count in (1, 2)


def _needed(function: Any) -> int:
    """Count the arguments that a call of `function` must give."""
    count = 0
    for parameter in inspect.signature(function).parameters.values():
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if not is_variadic and parameter.default is parameter.empty:
            count += 1
    return count

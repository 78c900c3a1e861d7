"""Turns a pipeline into torch.compile's arguments. A reproducer holds a copy of this file."""

import ast
import inspect
import operator
from typing import Any, Callable, Dict, List, Optional, Tuple

import torch

INDUCTOR = "inductor"
_ARGUMENTS = ("backend", "mode", "dynamic", "fullgraph")
_BUILT_IN = {"aot_eager": ["backend=aot_eager"], "freezing": ["freezing=True"]}


class NoSuchOption(LookupError):
    pass


def apply_flags(variant: "Optional[str]", flags: "List[str]") -> "Dict[str, Any]":
    """Returns the arguments. Inductor's settings hold for the process, as Dynamo reads some too."""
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
    backend, known = arguments.get("backend", INDUCTOR), torch._dynamo.list_backends
    if backend not in known(None):
        raise NoSuchOption(f"This build has no backend {backend}. It has: {', '.join(known())}.")
    return arguments


def _parsed(flag: str) -> "Tuple[str, Any]":
    name, is_set, text = (part.strip() for part in flag.partition("="))
    if not is_set or not all(map(str.isidentifier, name.split("."))):
        raise NoSuchOption(f"torch.compile has no flag {flag!r}. Write NAME=VALUE.")
    try:
        return name, ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return name, text


def add_step(
    found: Any, add_pass: "Callable[[Any], None]", use_backend: "Callable[[Any], None]"
) -> bool:
    """A pass takes a graph, and a backend a module and its inputs. False if it is neither."""
    if callable(found) and not _needed(found):  # It makes one of those.
        found = found()
    count = _needed(found) if callable(found) else 0
    if count == 1:
        add_pass(found)
    elif count == 2:
        use_backend(found)
    return count in (1, 2)


def _needed(function: Any) -> int:
    parameters = inspect.signature(function).parameters.values()
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return sum(each.default is each.empty for each in named)

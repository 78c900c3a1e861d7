"""Tells edits inside the bodies of functions from those that change what importing a file does."""

import ast
import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from zoowatch.zoo.store.inheriting import Edits
from zoowatch_probe.server.footprint import EVERYTHING
from zoowatch_probe.server.used_functions import function_id

Read = Callable[[str], str | None]  # a file's text in one commit
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def edits_to(files: Sequence[str], old: Read, new: Read, python: str | None) -> Edits:
    """`python` is the version that runs the files."""
    if not files:
        return Edits()
    edits = Edits([*files, EVERYTHING], [EVERYTHING])
    # What we can compile, an older Python may not, and then the whole file fails to import.
    can_tell = python and tuple(map(int, python.split(".")[:2])) >= sys.version_info[:2]
    for file in files:
        names = edited_functions(old(file), new(file)) if can_tell else None
        if names is None:
            edits.beyond_bodies.append(file)
        else:
            edits.functions += [function_id(file, name) for name in names]
    return edits


def edited_functions(old: str | None, new: str | None) -> set[str] | None:
    """Names such as "Relu._impl_v1". None if more than their bodies, comments and layout differs.

    An added function is more: whoever lists a class's or a module's names sees it without a call.
    """
    if old is None or new is None:
        return None
    try:
        (old_outline, old_bodies), (new_outline, new_bodies) = _split(old), _split(new)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if old_outline != new_outline:
        return None
    return {name for name, bodies in new_bodies.items() if bodies != old_bodies[name]}


def _split(text: str) -> tuple[str, dict[str, list[str]]]:
    """All but the functions' bodies, and those by name. A getter and its setter share one."""
    source = os.fsencode(text)  # As bytes, since a comment may name the encoding.
    with warnings.catch_warnings(action="ignore"):
        compile(source, "", "exec", dont_inherit=True)  # It refuses more than the parser does.
        module = ast.parse(source)
    bodies = defaultdict(list)
    for name, function in _functions_in(module, ""):
        bodies[name].append(ast.dump(function))
        # These two show without a call.
        shown = ast.get_docstring(function, clean=False), any(map(_yields, function.body))
        function.body = [ast.Expr(ast.Constant(repr(shown)))]
    return ast.dump(module), bodies


def _functions_in(scope: ast.AST, prefix: str) -> Iterator[tuple[str, _Function]]:
    """Named as in the probe's functions.py."""
    for node in ast.iter_child_nodes(scope):
        if getattr(node, "type_params", None):
            continue  # Python hides a generic's code in a function that every import runs.
        if isinstance(node, _Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions_in(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _functions_in(node, prefix)


def _yields(node: ast.AST) -> bool:
    inner = getattr(node, "body", None) if isinstance(node, _Function | ast.Lambda) else None
    not_ours = inner if isinstance(inner, list) else [inner]
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(
        _yields(child) for child in ast.iter_child_nodes(node) if child not in not_ours
    )

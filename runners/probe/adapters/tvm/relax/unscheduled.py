"""Finds the kernels for a GPU that do work outside its threads. A reproducer holds this text.

TVM compiles that work for the host without a word, and there it would read the GPU's memory. The
printed IR is searched, as the ways to visit TIR change from release to release.
"""

from __future__ import annotations

import ast
import re
from typing import Any, Iterator

_THREADS = re.compile(r"launch_thread|threadIdx|blockIdx|cta_id|thread_id")


def unscheduled_kernels(module: Any) -> list[str]:
    """Name those kernels in `module`, which is as the pass BindTarget leaves it."""
    names = []
    for variable, function in module.functions.items():
        attributes = function.attrs or {}
        is_kernel = "target" in attributes and "global_symbol" in attributes
        if is_kernel and "gpu" in attributes["target"].keys and _works_on_host(function.script()):
            names.append(str(variable.name_hint))
    return names


def _works_on_host(script: str) -> bool:
    """Say whether the function in `script` uses a tensor that it is given, outside any thread."""
    function = next(node for node in ast.parse(script).body if isinstance(node, ast.FunctionDef))
    given = {argument.arg for argument in function.args.args}
    given.update(re.findall(r"(\w+) = \w+\.match_buffer\(", script))
    for store in _stores_on_host(function.body):
        for node in ast.walk(store):
            if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) in given:
                return True
    return False


def _stores_on_host(statements: list[Any]) -> Iterator[ast.Assign]:
    for statement in statements:
        if isinstance(statement, (ast.Assign, ast.Expr)) and _starts_threads(statement):
            return  # They go on to the end of the block.
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript):
            yield statement
        heads = [getattr(statement, "iter", None), *getattr(statement, "items", [])]
        if not any(map(_starts_threads, filter(None, heads))):
            yield from _stores_on_host(getattr(statement, "body", []))
            yield from _stores_on_host(getattr(statement, "orelse", []))


def _starts_threads(node: ast.AST) -> bool:
    return bool(_THREADS.search(ast.dump(node)))

"""Reads TVMScript, and picks a module's function. repro.py has a copy of this file's code."""

from __future__ import annotations

import ast
import importlib
import re
from typing import Any

import tvm
from tvm import relax


def parse(text: str, entry: str | None) -> Any:
    """Parse `text`: TVMScript as `module.script()` prints it, with its imports as comments.

    TVM reads one definition. If there are several, that is the one which has `entry`.
    """
    names: dict[str, Any] = {}
    lines = text.splitlines()
    for index, line in enumerate(lines):
        if line.lstrip("# ").startswith(("from tvm", "import tvm")) and not line[0].isspace():
            exec(line.lstrip("# "), names)
            lines[index] = ""
    names.pop("__builtins__", None)
    definitions = []
    for node in ast.parse("\n".join(lines)).body:
        if isinstance(node, (ast.ClassDef, ast.FunctionDef)) and node.decorator_list:
            definitions.append(node)
    owner = (entry or "").partition(".")[0]
    if any(node.name == owner for node in definitions):
        for node in definitions:
            is_macro = re.search(r"'(inline|macro)'", ast.dump(node.decorator_list[0]))
            if node.name != owner and not is_macro:
                for index in range(node.decorator_list[0].lineno - 1, node.end_lineno or 0):
                    lines[index] = ""  # TVM's errors keep their line numbers.
    return importlib.import_module("tvm.script").from_source("\n".join(lines), names or None)


def functions_of(module: Any) -> dict[str, Any]:
    return {str(variable.name_hint): function for variable, function in module.functions.items()}


def is_relax(function: Any) -> bool:
    return isinstance(function, relax.Function)


def module_of(function: Any, entry: str | None) -> Any:
    """Return a module that has just `function`, under the name `entry` or else `main`."""
    name = entry or "main"
    return tvm.IRModule({name: function.with_attr("global_symbol", name)})


def as_main(module: Any, name: str) -> tuple[Any, str]:
    """Rename the Relax function `name` of `module` to main, which many passes look for.

    One that is called keeps its name. Returns the module, and the name that the function has in it.
    """
    functions = functions_of(module)
    if "main" in functions or not is_relax(functions[name]):
        return module, name
    for function in filter(is_relax, functions.values()):
        if any(callee.name_hint == name for callee in relax.analysis.all_global_vars(function)):
            return module, name
    renamed = module.clone()
    del renamed[name]
    renamed["main"] = functions[name].with_attr("global_symbol", "main")
    return renamed, "main"


def with_only(module: Any, name: str) -> Any:
    """Return `module` with its function `name` exported, and only the others that it may call."""
    functions = functions_of(module)
    needed = [name]
    for caller in needed:
        words = set(re.findall(r"\w+", functions[caller].script()))
        for other, function in functions.items():
            # TIR never calls Relax, though a buffer may have the name of a Relax function.
            may_call = is_relax(functions[caller]) or not is_relax(function)
            if may_call and other in words and other not in needed:
                needed.append(other)
    kept = {}
    for variable, function in module.functions.items():
        if variable.name_hint == name:
            kept[variable] = function.with_attr("global_symbol", name)
        elif variable.name_hint in needed:
            kept[variable] = function
    return tvm.IRModule(kept, attrs=module.attrs, global_infos=module.global_infos)

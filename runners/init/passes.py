"""Finds the passes in a repository's Python, by the look of their definitions."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from zoowatch.runners.init.working_tree import TOP, WorkingTree

_MAKES_A_PASS = re.compile(r"(^|\.)((module|function|prim_func|dataflowblock)_pass|Sequential)$")
_BUILT_IN_PASS = re.compile(r"(^|\.)transform\.[A-Z]\w*$")
_MODULE_NAMES = ("mod", "module", "ir_mod", "irmod", "ir_module")
_Definition = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True)
class FoundPass:
    file: PurePosixPath
    name: str
    needs_arguments: bool


def find_passes(tree: WorkingTree) -> list[FoundPass]:
    """List the passes that `tree` defines, and then those that it assigns, by their files' names.

    A pass that needs arguments is left out if one that needs none uses it.
    """
    definitions = []
    assigned = []
    for file in sorted(tree.own_python):
        module = tree.parsed(file)
        if module is None:
            continue
        for node in module.body:
            if isinstance(node, _Definition):
                definitions.append((file, node))
            elif isinstance(node, ast.Assign) and _is_call_of(node.value, _MAKES_A_PASS):
                for target in node.targets:
                    if isinstance(target, ast.Name) and not target.id.startswith("_"):
                        assigned.append(FoundPass(file, target.id, needs_arguments=False))

    decorated = {node.name for _, node in definitions if _is_decorated(node)}
    defined = []
    used: set[str] = set()
    for file, node in definitions:
        needed = _arguments_needed(node, decorated)
        if needed is None or node.name.startswith("_"):
            continue
        defined.append(FoundPass(file, node.name, needs_arguments=needed > 0))
        if needed == 0:
            used |= _names_in(node)
    defined = [entry for entry in defined if not (entry.needs_arguments and entry.name in used)]
    return defined + assigned


def import_names(
    tree: WorkingTree, files: list[PurePosixPath]
) -> tuple[dict[PurePosixPath, str], list[PurePosixPath]]:
    """Return the module name of each of `files`, and the folders that must be on Python's path."""
    roots = {file: import_root(tree, file) for file in files}
    roots_by_top_name = defaultdict(set)
    for file, root in roots.items():
        roots_by_top_name[_top_name(file, root)].add(root)

    names = {}
    folders = list(roots.values())
    for file, root in roots.items():
        # Of two modules with one name, Python would only ever import the first.
        if len(roots_by_top_name[_top_name(file, root)]) > 1:
            root = TOP
        elif root != TOP and _takes_for_a_package(tree, file, root):
            root = root.parent
        folders.append(root)
        parts = file.relative_to(root).with_suffix("").parts
        names[file] = ".".join(parts).removesuffix(".__init__")
    return names, list(dict.fromkeys(folders))


def import_root(tree: WorkingTree, file: PurePosixPath) -> PurePosixPath:
    """Return the folder above the outermost package of `file`, or else the file's own folder."""
    for folder in reversed(file.parents[:-1]):
        if tree.has(folder / "__init__.py"):
            return folder.parent
    return file.parent


def _top_name(file: PurePosixPath, root: PurePosixPath) -> str:
    return file.relative_to(root).with_suffix("").parts[0]


def _takes_for_a_package(tree: WorkingTree, file: PurePosixPath, folder: PurePosixPath) -> bool:
    """Whether `file` imports from `folder` as from a package, though it has no __init__.py."""
    relative = r"|\." if file.parent == folder else ""
    pattern = rf"^\s*(from|import)\s+({re.escape(folder.name)}\b{relative})"
    is_own_name = folder.name == _top_name(file, folder)
    return not is_own_name and bool(re.search(pattern, tree.text(file), re.MULTILINE))


def _arguments_needed(node: _Definition, decorated: set[str]) -> int | None:
    """Count the arguments that it takes to get a pass from `node`, or return None if it gives none.

    `decorated` has the names that a decorator makes into passes, in the whole repository.
    """
    if isinstance(node, ast.ClassDef):
        return _constructor_arguments(node) if _is_decorated(node) else None
    if _is_decorated(node):
        return 0
    required = _required(node)
    if required and _is_module(required[0]):
        return len(required) - 1 if _transforms(node, required[0].arg) else None

    known = set(decorated)
    for inner in ast.walk(node):
        if isinstance(inner, _Definition) and _is_decorated(inner):
            known.add(inner.name)
    if any(_is_pass(value, known) for value in _returned(node)):
        return len(required)
    return None


def _constructor_arguments(definition: ast.ClassDef) -> int:
    for method in reversed(definition.body):
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            return len(_required(method)[1:])
    return 0


def _transforms(function: ast.FunctionDef, parameter: str) -> bool:
    """Whether `function`, which takes a module as `parameter`, seems to return a module too."""
    if function.name.startswith("partition_for"):
        return True
    if function.returns and "IRModule" in ast.unparse(function.returns):
        return True
    return any(_is_new_module(value, parameter) for value in _returned(function))


def _returned(function: ast.FunctionDef) -> list[ast.expr | None]:
    return [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]


def _is_pass(value: ast.expr | None, known: set[str]) -> bool:
    if _is_call_of(value, _MAKES_A_PASS) or _is_call_of(value, _BUILT_IN_PASS):
        return True
    named = value.func if isinstance(value, ast.Call) else value
    return isinstance(named, ast.Name | ast.Attribute) and _last_name(named) in known


def _is_module(parameter: ast.arg) -> bool:
    if parameter.annotation:
        return "IRModule" in ast.unparse(parameter.annotation)
    return parameter.arg in _MODULE_NAMES


def _is_new_module(value: ast.expr | None, parameter: str) -> bool:
    """Whether the returned `value` looks like a module that was made from `parameter`.

    `mod`, `Fuse()(mod)` and `seq(mod)` do, and `len(mod)` does not.
    """
    match value:
        case ast.Name(name):
            return name == parameter or name.endswith(("mod", "module"))
        case ast.Tuple([first, _]):  # With the options of its codegen.
            return _is_new_module(first, parameter)
        case ast.Call(ast.Call() | ast.Name("seq" | "pipeline"), [_]):
            return True
        case ast.Call(ast.Attribute(attr="get" | "finalize"), []):  # Of a builder.
            return True
        case ast.Call(ast.Name() | ast.Attribute() as function):
            return _last_name(function) == "IRModule"
    return False


def _is_decorated(node: _Definition) -> bool:
    return any(_is_call_of(decorator, _MAKES_A_PASS) for decorator in node.decorator_list)


def _is_call_of(value: ast.expr | None, pattern: re.Pattern[str]) -> bool:
    if not isinstance(value, ast.Call):
        return False
    name = ast.unparse(value.func)
    return bool(pattern.search(name)) and not re.search(r"\b(nn|keras|models)\.", name)


def _required(function: ast.FunctionDef) -> list[ast.arg]:
    """Return the parameters of `function` that have no default."""
    parameters = function.args
    positional = [*parameters.posonlyargs, *parameters.args]
    required = positional[: len(positional) - len(parameters.defaults)]
    for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
        if default is None:
            required.append(parameter)
    return required


def _last_name(node: ast.Name | ast.Attribute) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr


def _names_in(definition: _Definition) -> set[str]:
    nodes = ast.walk(definition)
    return {_last_name(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}

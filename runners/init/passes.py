"""Finds the passes in a repository's Python, by the look of their definitions."""

import ast
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from zoowatch.runners.init.working_tree import TOP, WorkingTree

_MAKES_A_PASS = re.compile(r"(^|\.)((module|function|prim_func|dataflowblock)_pass|Sequential)$")
_BUILT_IN_PASS = re.compile(r"(^|\.)transform\.[A-Z]\w*$")
_MODULE_NAMES = ("mod", "module", "ir_mod", "irmod", "ir_module")


@dataclass(frozen=True)
class FoundPass:
    file: PurePosixPath
    name: str
    needs_arguments: bool


def find_passes(tree: WorkingTree) -> list[FoundPass]:
    """In the order of their files' names. One that needs arguments counts if no other uses it."""
    modules = {file: parsed for file in sorted(tree.own_python) if (parsed := tree.parsed(file))}
    definitions = [
        (file, node)
        for file, module in modules.items()
        for node in module.body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    decorated = {node.name for _, node in definitions if _is_decorated(node)}
    found, used = [], set()
    for file, node in definitions:
        needed = _arguments_needed(node, decorated)
        if needed is not None and not node.name.startswith("_"):
            found.append(FoundPass(file, node.name, needed > 0))
            used |= set() if needed else _names_in(node)
    found += [
        FoundPass(file, target.id, False)
        for file, module in modules.items()
        for node in module.body
        if isinstance(node, ast.Assign) and _is_call_of(node.value, _MAKES_A_PASS)
        for target in node.targets
        if isinstance(target, ast.Name) and not target.id.startswith("_")
    ]
    return [each for each in found if not (each.needs_arguments and each.name in used)]


def import_names(
    tree: WorkingTree, files: list[PurePosixPath]
) -> tuple[dict[PurePosixPath, str], list[PurePosixPath]]:
    """The module that each file is, and the folders that must be on the path for that."""
    roots = {file: import_root(tree, file) for file in files}
    # Of two modules with one name, Python would only ever import the first.
    owners = Counter(name for _, name in {(r, _top_name(f, r)) for f, r in roots.items()})
    names, folders = {}, list(roots.values())
    for file, root in roots.items():
        if owners[_top_name(file, root)] > 1:
            root = TOP
        elif root != TOP and _takes_for_a_package(tree, file, root):
            root = root.parent
        folders.append(root)
        parts = file.relative_to(root).with_suffix("").parts
        names[file] = ".".join(parts).removesuffix(".__init__")
    return names, list(dict.fromkeys(folders))


def import_root(tree: WorkingTree, file: PurePosixPath) -> PurePosixPath:
    """The folder above its outermost package, or else its own."""
    packages = [each for each in file.parents[:-1] if tree.has(each / "__init__.py")]
    return packages[-1].parent if packages else file.parent


def _top_name(file: PurePosixPath, root: PurePosixPath) -> str:
    return file.relative_to(root).with_suffix("").parts[0]


def _takes_for_a_package(tree: WorkingTree, file: PurePosixPath, folder: PurePosixPath) -> bool:
    """Whether it imports from that folder by its name, though there is no __init__.py."""
    relative = r"|\." if file.parent == folder else ""
    pattern = rf"^\s*(from|import)\s+({re.escape(folder.name)}\b{relative})"
    is_own_name = folder.name == _top_name(file, folder)
    return not is_own_name and bool(re.search(pattern, tree.text(file), re.MULTILINE))


def _arguments_needed(node: ast.FunctionDef | ast.ClassDef, decorated: set[str]) -> int | None:
    """To get a pass from it. None if it is no pass, and makes none."""
    if isinstance(node, ast.ClassDef):
        methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
        needed = _required(methods["__init__"])[1:] if "__init__" in methods else []
        return len(needed) if _is_decorated(node) else None
    if _is_decorated(node):
        return 0
    needed = _required(node)
    returned = [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
    if needed and _is_module(needed[0]):
        gives_module = any(_is_new_module(each, needed[0].arg) for each in returned)
        says_so = node.returns and "IRModule" in ast.unparse(node.returns)
        is_pass = gives_module or says_so or node.name.startswith("partition_for")
        return len(needed) - 1 if is_pass else None
    inner = {
        each.name
        for each in ast.walk(node)
        if isinstance(each, ast.FunctionDef | ast.ClassDef) and _is_decorated(each)
    }
    makes_one = any(_is_pass(each, decorated | inner) for each in returned)
    return len(needed) if makes_one else None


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
    """As in `return mod`, `return Fuse()(mod)` and `return seq(mod)`, but not in `len(mod)`."""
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


def _is_decorated(node: ast.FunctionDef | ast.ClassDef) -> bool:
    return any(_is_call_of(each, _MAKES_A_PASS) for each in node.decorator_list)


def _is_call_of(value: ast.expr | None, pattern: re.Pattern[str]) -> bool:
    if not isinstance(value, ast.Call):
        return False
    name = ast.unparse(value.func)
    return bool(pattern.search(name)) and not re.search(r"\b(nn|keras|models)\.", name)


def _required(function: ast.FunctionDef) -> list[ast.arg]:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    needed = positional[: len(positional) - len(given.defaults)]
    return needed + [each for each, default in named if default is None]


def _last_name(node: ast.Name | ast.Attribute) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr


def _names_in(node: ast.AST) -> set[str]:
    return {_last_name(n) for n in ast.walk(node) if isinstance(n, ast.Name | ast.Attribute)}

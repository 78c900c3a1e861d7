"""Makes a model of each function in a file of IR that is an entry: one that runs on its own.

An entry is `main`, or a public function that no other one needs as a helper. Only the text is read,
as the driver has no compiler. Where that shows no entry, the file stays one model.

A pretrained language model has two entries: its first call, and its decoding with a cache.
"""

import ast
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from zoowatch.zoo.config import ModelSettings
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.models.pretrained import CONFIG, generates_text
from zoowatch.zoo.support import syntax_trees
from zoowatch.zoo.support.hashing import remembered
from zoowatch_probe.facts import Phase

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_SYMBOL = rf"[\w$.]+|{_STRING}"
_MLIR_TOKEN = re.compile(
    rf"\b(?:func|util)\.func\s+(?:(?P<visibility>\w+)\s+)?@(?P<defined>{_SYMBOL})"
    r"(?P<takes_nothing>\s*\(\s*\))?"
    r'|"(?:func|util)\.func"\(\)\s*<\{(?P<properties>[^\n]*?)\}>'
    rf"|call\s+@(?P<called>{_SYMBOL})"
    rf"|(?P<brace>[{{}}])|//[^\n]*|{_STRING}"
)


def by_entry(sources: Iterable[Source]) -> list[Source]:
    """Return `sources`, with one for each entry in place of a file of IR."""
    split = []
    for source in sources:
        entries = []
        is_unfetched = source.download and not source.is_repository
        if not (source.entry or source.settings.signature or is_unfetched):
            entries = entries_of(source)
        if not entries:
            split.append(source)
        for entry in entries:
            if entry == "main" or len(entries) == 1:
                split.append(replace(source, entry=entry))
                continue
            name = f"{source.name}@{entry}"
            settings = for_any_entry(source.settings)
            split.append(replace(source, name=name, entry=entry, is_part=True, settings=settings))
    return split


def for_any_entry(settings: ModelSettings) -> ModelSettings:
    """Return a file's `settings` without the tensors, which can fit only one of its functions."""
    return settings.model_copy(update={"inputs": {}, "outputs": []})


def entries_of(source: Source) -> list[str]:
    """List the entries in the file of `source`. A file that cannot be read has none."""
    if source.format == "pretrained" or source.is_repository:
        config = source.checkpoint / CONFIG if source.checkpoint else source.path.with_name(CONFIG)
        return ["main", Phase.DECODE.value] if not source.problem and generates_text(config) else []
    try:
        if source.format == "mlir":
            return _mlir_entries(source.path)
        if source.format == "relax":
            return _tvmscript_entries(syntax_trees.parse(source.path.read_bytes()))
    except (OSError, SyntaxError, ValueError):  # The reference reports what is wrong with it.
        pass
    return []


def _mlir_entries(path: Path) -> list[str]:
    if path.stat().st_size < 1 << 20:
        return _scan_mlir(path)
    return list(json.loads(remembered("entries", [path], lambda: json.dumps(_scan_mlir(path)))))


def _scan_mlir(path: Path) -> list[str]:
    public_by_depth: dict[int, list[str]] = {}
    called = set()
    tests = set()  # A function that takes nothing can run on its own, whoever else calls it.
    depth = 0
    for token in _MLIR_TOKEN.finditer(path.read_text("utf-8-sig")):
        if token["brace"]:
            depth += 1 if token["brace"] == "{" else -1
        elif token["called"]:
            called.add(token["called"].strip('"'))
        elif token["defined"]:
            name = token["defined"].strip('"')
            public = public_by_depth.setdefault(depth, [])
            if token["visibility"] in (None, "public"):
                public.append(name)
            if token["takes_nothing"]:
                tests.add(name)
        elif token["properties"]:  # MLIR's generic form
            properties = dict(re.findall(r'\b(sym_\w+) = "([^"]*)"', token["properties"]))
            public = public_by_depth.setdefault(depth, [])
            if "sym_name" in properties and properties.get("sym_visibility") in (None, "public"):
                public.append(properties["sym_name"])
    if not public_by_depth:
        return []
    # Deeper functions are the kernels inside an executable.
    outermost = dict.fromkeys(public_by_depth[min(public_by_depth)])
    helpers = called - tests - {"main"}
    return [name for name in outermost if name not in helpers]


def _tvmscript_entries(script: ast.Module) -> list[str]:
    """List the entries of `script`. If it has several modules, each is named as MODULE.FUNCTION."""
    entries = _entries_in(script)
    modules = [node for node in script.body if isinstance(node, ast.ClassDef)]
    if len(modules) == 1 and not entries:
        return _entries_in(modules[0])
    for module in modules:
        entries += [f"{module.name}.{name}" for name in _entries_in(module)]
    return entries


def _entries_in(module: ast.Module | ast.ClassDef) -> list[str]:
    decorators = {}
    called = set()
    for node in module.body:
        if not isinstance(node, ast.FunctionDef) or not node.decorator_list:
            continue
        decorator = ast.unparse(node.decorator_list[-1])
        if re.match(r"[\w.]*\b(prim_func|function)\b", decorator):
            decorators[node.name] = decorator
            called |= _names_called_in(node, getattr(module, "name", "cls")) - {node.name}
    public = [name for name, decorator in decorators.items() if "private=True" not in decorator]
    return [name for name in public or decorators if name == "main" or name not in called]


def _names_called_in(function: ast.FunctionDef, module: str) -> set[str]:
    """Return the names that `function` takes from its `module`, or calls by a string."""
    names = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("cls", module):
            names.add(node.attr)
        elif isinstance(node, ast.Call) and ".call_" in ast.unparse(node.func):
            for argument in node.args[:2]:
                if isinstance(argument, ast.Constant):
                    names.add(str(argument.value))
    return names

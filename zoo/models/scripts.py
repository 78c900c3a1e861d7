"""The files that a Python file needs from its own folder. An edit to any of them is a new job."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def syntax_error(file: Path) -> str | None:
    try:
        ast.parse(file.read_bytes())
    except (SyntaxError, ValueError) as error:
        return str(error)
    return None


def python_sources(file: Path) -> set[Path]:
    """`file` and what it imports."""
    found, waiting = set(), [file]
    while waiting:
        source = waiting.pop()
        if source in found:
            continue
        found.add(source)
        for name in _imported_names(source):
            waiting += filter(Path.is_file, [file.parent / f"{name}.py"])
            if (file.parent / name / "__init__.py").is_file():
                waiting += (file.parent / name).rglob("*.py")
    return found


def script_files(script: Path) -> list[Path]:
    """What it imports, and the files that it names in a string, such as "model.onnx"."""
    sources = python_sources(script)
    nodes = (node for source in sources for node in _nodes(source))
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    inside = [p for p in map(PurePosixPath, texts) if not p.is_absolute() and ".." not in p.parts]
    # os.path, because Path.is_file raises for a text that is too long to be a name.
    named = {script.parent / path for path in inside if os.path.isfile(script.parent / path)}  # noqa: PTH113
    return sorted((sources | named) - {script})


def _nodes(source: Path) -> Iterator[ast.AST]:
    return iter(()) if syntax_error(source) else ast.walk(ast.parse(source.read_bytes()))


def _imported_names(source: Path) -> set[str]:
    names = set()
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}

"""The files that a Python file needs from its own folder. An edit to any of them is a new job."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from zoo import limits
from zoo.errors import UserError

# Code that runs in place may well write the logs and markers that it names. These it reads.
DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".npy", ".npz", ".onnx", ".tflite")


def syntax_error(file: Path) -> str | None:
    if file.stat().st_size > limits.SOURCE_BYTES:
        raise UserError(
            f"{file} is over {limits.SOURCE_BYTES >> 20} MiB of Python. Move its data to a file "
            "beside it, such as a .npy."
        )
    try:
        ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it nests too deeply"
    return None


def python_sources(file: Path) -> set[Path]:
    """`file` and what it imports."""
    found, waiting = set(), [file]
    while waiting:
        source = waiting.pop()
        if source in found:
            continue
        found.add(source)
        for home, name in _imports(source, file.parent):
            module, package = home.joinpath(*name.split(".")), home / name.partition(".")[0]
            waiting += filter(Path.is_file, [module.with_suffix(".py"), module / "__init__.py"])
            if (package / "__init__.py").is_file():
                waiting += package.rglob("*.py")
    return found


def imported_packages(file: Path) -> set[str]:
    sources = python_sources(file) if file.is_file() else ()
    return {name.partition(".")[0] for each in sources for _, name in _imports(each, file.parent)}


def named_files(file: Path, anything_relative: bool = False) -> set[Path]:
    """The data below its folder that it or its imports name in strings, such as "model.onnx"."""
    folder, found = file.parent, set()
    for source in python_sources(file):
        constants = (node.value for node in _nodes(source) if isinstance(node, ast.Constant))
        texts = {t for t in constants if isinstance(t, str) and ".." not in Path(t).parts}
        # os.path, because Path's tests raise for a text that is too long to be a name.
        homes = {folder, source.parent, *filter(os.path.isdir, (folder / text for text in texts))}
        for text in texts:
            if text.lower().endswith(DATA_SUFFIXES) or (anything_relative and text[:1] != "/"):
                found |= set(filter(os.path.isfile, (home / text for home in homes)))
    return {path for path in found if path.is_relative_to(folder)}


def script_files(script: Path) -> list[Path]:
    """A script runs on copies, so it can have whatever it names."""
    return sorted((python_sources(script) | named_files(script, anything_relative=True)) - {script})


def _nodes(source: Path) -> Iterator[ast.AST]:
    return iter(()) if syntax_error(source) else ast.walk(ast.parse(source.read_bytes()))


def _imports(source: Path, top: Path) -> Iterator[tuple[Path, str]]:
    """Each dotted name that may be a module, with the folder that it starts from."""
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            yield from ((top, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level < len(source.parts):
            home = source.parents[node.level - 1] if node.level else top
            names = [".".join(filter(None, [node.module, alias.name])) for alias in node.names]
            if home.is_relative_to(top):
                yield from ((home, name) for name in filter(None, [node.module, *names]))

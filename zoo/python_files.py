"""The files that a Python file needs from its own folder. An edit to any of them is a new job."""

import ast
import os
import re
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from zoo import limits
from zoo.errors import UserError

# Code that runs in place may well write the logs and markers that it names. These it reads.
DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".npy", ".npz", ".onnx", ".tflite")
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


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
    conftest = script.with_name("conftest.py")
    code = [script, conftest] if conftest.is_file() and defines_tests(script) else [script]
    found = (python_sources(each) | named_files(each, anything_relative=True) for each in code)
    return sorted(set[Path]().union(*found) - {script})


def pytest_root(test: Path) -> Path | None:
    """The nearest folder with pytest's settings, or else with a repository."""
    marks = (*_PYTEST_SETTINGS, ".git")
    return next((each for each in test.parents if any((each / n).exists() for n in marks)), None)


def files_of_test(test: Path) -> list[Path]:
    """Beside what it imports and names: the conftest.py files and the settings above it."""
    return list(_files_of_test(test, test.stat().st_mtime_ns, time.monotonic() // 2))


@lru_cache(maxsize=8)
def _files_of_test(test: Path, *_: object) -> list[Path]:
    """Remembered for a moment, as each of a file's hundreds of tests asks."""
    root = pytest_root(test)
    folders = [each for each in test.parents if not root or each.is_relative_to(root)]
    code = [test, *filter(Path.is_file, (each / "conftest.py" for each in folders))]
    found = {each for file in code for each in python_sources(file) | named_files(file)}
    above = [each / "__init__.py" for each in folders]
    above += [root / name for name in _PYTEST_SETTINGS] if root else []
    return sorted((found | set(filter(Path.is_file, above))) - {test})


def defines_tests(script: Path) -> bool:
    return bool(re.search(rb"^\s*def test", script.read_bytes(), re.MULTILINE))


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

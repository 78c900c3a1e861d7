"""The files that a Python file needs from its own folder. An edit to any of them is a new job."""

import ast
import os
import re
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import UserError

# Code that runs in place may well write the logs and markers that it names. These it reads.
DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".npy", ".npz", ".onnx", ".tflite")
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_PYTHONPATH = re.compile(r"^\s*pythonpath\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def syntax_error(file: Path) -> str | None:
    return _parsed(_content_of(file))[1]


def _content_of(file: Path) -> bytes:
    if file.stat().st_size > limits.SOURCE_BYTES:
        raise UserError(
            f"{file} is over {limits.SOURCE_BYTES >> 20} MiB of Python. Move its data to a file "
            "beside it, such as a .npy."
        )
    return file.read_bytes()


@lru_cache(maxsize=256)
def _parsed(content: bytes) -> tuple[list[ast.AST], str | None]:
    """Its imports and constants, or why it is no Python."""
    try:
        nodes = ast.walk(ast.parse(content))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return [], str(error) or "it nests too deeply"
    return [n for n in nodes if isinstance(n, ast.Import | ast.ImportFrom | ast.Constant)], None


def python_sources(file: Path, roots: Sequence[Path] = ()) -> set[Path]:
    """`file` and what it imports, from its own folder or from `roots`."""
    found, waiting = set(), [file]
    while waiting:
        source = waiting.pop()
        if source in found:
            continue
        found.add(source)
        imports = {each for top in (file.parent, *roots) for each in _imports(source, top)}
        for home, name in imports:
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
        texts = _texts_in(source)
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


def files_of_test(test: Path, top: Path) -> list[Path]:
    """What it imports and names in the project `top`, and pytest's own files above it."""
    return list(_files_of_test(test, top, test.stat().st_mtime_ns, time.monotonic() // 2))


@lru_cache(maxsize=8)
def _files_of_test(test: Path, top: Path, *_: object) -> list[Path]:
    """Remembered for a moment, as each of a file's hundreds of tests asks."""
    folders = [each for each in test.parents if each.is_relative_to(top)]
    settings = list(filter(Path.is_file, (top / name for name in _PYTEST_SETTINGS)))
    listed = (_PYTHONPATH.findall(each.read_text("utf-8", "replace")) for each in settings)
    named = [top / word for texts in listed for word in re.findall(r"[\w./-]+", " ".join(texts))]
    roots = [*folders, top / "src", *(Path(os.path.normpath(each)) for each in named)]
    code = [test, *filter(Path.is_file, (each / "conftest.py" for each in folders))]
    sources = {each for file in code for each in python_sources(file, roots)}
    data = {each for source in sources for each in _data_named_in(source, top)}
    packages = filter(Path.is_file, (each / "__init__.py" for each in folders))
    return sorted({*sources, *data, *settings, *packages} - {test})


def _data_named_in(source: Path, top: Path) -> set[Path]:
    """From its folder or from `top`. Of a folder below its own, all: it may list that."""
    texts = {text for text in _texts_in(source) if text.strip("./") and text[0] != "/"}
    paths = {home / text for home in (source.parent, top) for text in texts}
    folders = list(filter(os.path.isdir, paths))
    paths |= {folder / text for folder in folders for text in texts}
    below = [each for each in folders if top != source.parent in each.parents]
    paths |= {file for folder in below for file in folder.rglob("*")}
    # A store changes with every command.
    return {p for p in filter(os.path.isfile, paths) if not re.search(r"\.duckdb|\.pyc$", str(p))}


def _texts_in(source: Path) -> set[str]:
    constants = (node.value for node in _nodes(source) if isinstance(node, ast.Constant))
    return {text for text in constants if isinstance(text, str) and ".." not in Path(text).parts}


def defines_tests(script: Path) -> bool:
    return bool(re.search(rb"^\s*def test", script.read_bytes(), re.MULTILINE))


def _nodes(source: Path) -> list[ast.AST]:
    return _parsed(_content_of(source))[0]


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

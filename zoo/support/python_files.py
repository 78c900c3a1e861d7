"""The files that Python code of the working tree needs, and those that it may read."""

import ast
import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from zoowatch.zoo.support import limits, syntax_trees
from zoowatch.zoo.support.cache import cache_folder
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest, file_digest

# Code that runs in place may write the logs and markers that it names. So only these count as data.
DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".npy", ".npz", ".onnx", ".tflite")
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_NO_INPUT_FOLDER = re.compile(r"^\.|^__pycache__$|\.duckdb")
_LARGE = 1 << 20  # A file of this size is not read to see whether it has changed.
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
    """Return the imports and constants in `content`, and why it is not Python if it is not."""
    try:
        nodes = ast.walk(syntax_trees.parse(content))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return [], str(error) or "it nests too deeply"
    kinds = (ast.Import, ast.ImportFrom, ast.Constant)
    return [node for node in nodes if isinstance(node, kinds)], None


def python_sources(file: Path, roots: Sequence[Path] = ()) -> set[Path]:
    """Return `file` and all that it imports, from its own folder or from `roots`."""
    sources = set()
    waiting = [file]
    while waiting:
        source = waiting.pop()
        if source in sources:
            continue
        sources.add(source)
        imports: set[tuple[Path, str]] = set()
        for top in (file.parent, *roots):
            imports.update(_imports(source, top))
        for home, name in imports:
            waiting += _files_of_import(home, name)
    return sources


def _files_of_import(home: Path, name: str) -> list[Path]:
    """Return the file of the module `name` in the folder `home`, and all of its package's files."""
    parts = name.split(".")
    module = home.joinpath(*parts)
    files = _existing([module.with_suffix(".py"), module / "__init__.py"])
    package = home / parts[0]
    if (package / "__init__.py").is_file():
        files += package.rglob("*.py")
    return files


def _existing(paths: Iterable[Path]) -> list[Path]:
    # os.path, because Path's tests raise for a text that is too long to be a name.
    return list(filter(os.path.isfile, paths))


def imported_packages(file: Path) -> set[str]:
    """Return the top-level names that `file` imports, itself or through its neighbours."""
    if not file.is_file():
        return set()
    packages = set()
    for source in python_sources(file):
        for _, name in _imports(source, file.parent):
            packages.add(name.partition(".")[0])
    return packages


def named_files(file: Path, anything_relative: bool = False) -> set[Path]:
    """Return the data below the folder of `file` that it or its imports name, as in "model.onnx".

    With `anything_relative`, a string counts whatever its suffix, unless it is a full path.
    """
    folder = file.parent
    files: set[Path] = set()
    for source in python_sources(file):
        texts = _texts_in(source)
        homes = {folder, source.parent}
        homes.update(filter(os.path.isdir, [folder / text for text in texts]))
        for text in texts:
            is_data = text.lower().endswith(DATA_SUFFIXES)
            if is_data or (anything_relative and not text.startswith("/")):
                files.update(_existing(home / text for home in homes))
    return {path for path in files if path.is_relative_to(folder)}


def script_files(script: Path) -> list[Path]:
    """Return the other files that `script` needs. It runs on copies, so it gets all it names."""
    code = [script]
    conftest = script.with_name("conftest.py")
    if conftest.is_file() and defines_tests(script):
        code.append(conftest)
    files: set[Path] = set()
    for file in code:
        files |= python_sources(file)
        files |= named_files(file, anything_relative=True)
    return sorted(files - {script})


def files_below(folder: Path) -> list[Path]:
    """Return the files that code in `folder` may read as its own.

    That leaves out hidden folders, virtual environments, bytecode, and zoowatch's stores and cache.
    """
    cache = cache_folder().resolve()
    files = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen or real.is_relative_to(cache) or "pyvenv.cfg" in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _NO_INPUT_FOLDER.search(name))
        files += [Path(parent, name) for name in sorted(names) if ".duckdb" not in name]
    return _existing(files)


def folder_state(folder: Path) -> str:
    """Return an id that changes whenever a file below `folder` is added, removed or edited.

    It is empty if the folder has no files that count.
    """
    marks = []
    for file in files_below(folder):
        with contextlib.suppress(OSError):  # No job can read it either.
            stat = file.stat()
            content = stat.st_mtime_ns if stat.st_size >= _LARGE else file_digest(file)
            marks.append((str(file.relative_to(folder)), stat.st_size, content))
    return digest(marks) if marks else ""


def pytest_root(test: Path) -> Path | None:
    """Return the nearest folder above `test` that has pytest's settings or a repository."""
    for folder in test.parents:
        if any((folder / name).exists() for name in (*_PYTEST_SETTINGS, ".git")):
            return folder
    return None


def files_of_test(test: Path, top: Path) -> list[Path]:
    """Return what `test` imports and names in the project `top`, and pytest's files above it."""
    return list(_files_of_test(test, top, test.stat().st_mtime_ns, time.monotonic() // 2))


@lru_cache(maxsize=8)
def _files_of_test(test: Path, top: Path, *_: object) -> list[Path]:
    """Do the work of `files_of_test`, which each of a file's hundreds of tests asks for.

    The other arguments only make the cached answer expire.
    """
    folders = [folder for folder in test.parents if folder.is_relative_to(top)]
    settings = _existing(top / name for name in _PYTEST_SETTINGS)
    conftests = _existing(folder / "conftest.py" for folder in folders)
    packages = _existing(folder / "__init__.py" for folder in folders)
    roots = [*folders, top / "src"]
    for file in settings:
        roots += _python_path_in(file)

    sources: set[Path] = set()
    for file in (test, *conftests):
        sources |= python_sources(file, roots)
    files = {*sources, *settings, *packages}
    for source in sources:
        files |= _data_named_in(source, top)
    return sorted(files - {test})


def _python_path_in(settings: Path) -> list[Path]:
    """Return the folders that `pythonpath` names in a file of pytest's `settings`."""
    values = _PYTHONPATH.findall(settings.read_text("utf-8", "replace"))
    words = re.findall(r"[\w./-]+", " ".join(values))
    return [Path(os.path.normpath(settings.parent / word)) for word in words]


def _data_named_in(source: Path, top: Path) -> set[Path]:
    """Return the files that `source` names, from its own folder or from the project's `top`."""
    texts = {text for text in _texts_in(source) if text.strip("./") and not text.startswith("/")}
    paths: set[Path] = set()
    for home in (source.parent, top):
        paths.update(home / text for text in texts)
    for folder in list(filter(os.path.isdir, paths)):
        paths.update(folder / text for text in texts)
        # It may list a folder below its own. At the top, that could be the whole project.
        if source.parent != top and source.parent in folder.parents:
            paths.update(folder.rglob("*"))
    # A store changes with every command.
    return {path for path in _existing(paths) if not re.search(r"\.duckdb|\.pyc$", str(path))}


def _texts_in(source: Path) -> set[str]:
    """Return the strings in `source`, but for those that would lead out of a folder."""
    texts = set()
    for node in _nodes(source):
        match node:
            case ast.Constant(str(text)) if ".." not in Path(text).parts:
                texts.add(text)
    return texts


def defines_tests(script: Path) -> bool:
    return bool(re.search(rb"^\s*def test", script.read_bytes(), re.MULTILINE))


def _nodes(source: Path) -> list[ast.AST]:
    return _parsed(_content_of(source))[0]


def _imports(source: Path, top: Path) -> Iterator[tuple[Path, str]]:
    """Yield each dotted name in `source` that may be a module, after the folder it starts from.

    Absolute imports start from `top`, and relative ones count only while they stay inside it.
    """
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield top, alias.name
        elif isinstance(node, ast.ImportFrom) and node.level < len(source.parts):
            home = source.parents[node.level - 1] if node.level else top
            if not home.is_relative_to(top):
                continue
            prefix = ""
            if node.module:
                yield home, node.module
                prefix = f"{node.module}."
            for alias in node.names:
                yield home, prefix + alias.name

"""What a folder's packaging files say, as far as that can be read without running them."""

import ast
import configparser
import contextlib
import re
import tomllib
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from zoowatch.runners.builds.commit_packages import PACKAGING
from zoowatch.runners.init.working_tree import TOP, WorkingTree, is_beside_the_code
from zoowatch.zoo.support.errors import UserError

_COPYING_BACKENDS = ("setuptools.", "hatchling.", "flit_core.")
_COMPILED = {".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs"}
# Settings by which a backend makes files, or installs them under other names.
_SHAPING = re.compile(r"scm|vcs|hooks|force-include|sources|cmdclass|entry-points|package-dir\.\w")


@dataclass(frozen=True)
class PythonProject:
    name: str | None
    requirements: list[Requirement]
    source: PurePosixPath | None  # the file that has those


def project_in(tree: WorkingTree, folder: PurePosixPath) -> PythonProject:
    table = _pyproject(tree, folder).get("project", {})
    script, settings = _setup_arguments(tree, folder), _setup_settings(tree, folder)
    lists = {
        "pyproject.toml": table.get("dependencies", []),
        "setup.py": script.get("install_requires", []),
        "setup.cfg": settings.get("options", "install_requires", fallback="").splitlines(),
        "requirements.txt": tree.text(folder / "requirements.txt").splitlines(),
    }
    name = table.get("name") or script.get("name") or settings["metadata"].get("name")
    name = name if isinstance(name, str) else None
    for file, lines in lists.items():
        if requirements := _requirements(lines):
            return PythonProject(name, requirements, folder / file)
    return PythonProject(name, [], None)


def is_package(tree: WorkingTree) -> bool:
    """A pyproject.toml alone may hold no more than a linter's settings."""
    return tree.has("setup.py") or bool({"project", "build-system"} & _pyproject(tree, TOP).keys())


def runs_in_place(tree: WorkingTree) -> bool:
    """Whether installing the package would do no more than to copy its files."""
    table = _pyproject(tree, TOP)
    backend = table.get("build-system", {}).get("build-backend", "setuptools.")
    tools = {name: table.get("tool", {}).get(name) for name in ("hatch", "setuptools", "flit")}
    settings = [*_keys(tools), *_keys(table.get("project")), *table.get("tool", {})]
    return (
        "project" in table
        and "dependencies" not in table["project"].get("dynamic", [])
        and str(backend).startswith(_COPYING_BACKENDS)
        and not any(map(_SHAPING.search, settings))
        and not (tree.has("setup.py") or tree.has("setup.cfg"))
        and not any(file.suffix in _COMPILED for file in tree.files)
        # Only an installed package can ask for its own version.
        and not any(re.search(r"importlib\b.*metadata", tree.text(f)) for f in tree.own_python)
    )


def inner_projects(tree: WorkingTree) -> dict[str, PurePosixPath]:
    """The packages in its submodules and subfolders, by name. Of two, the shallower."""
    folders = [file.parent for file in tree.files if file.name in PACKAGING and file.parent != TOP]
    found: dict[str, PurePosixPath] = {}
    for folder in [*tree.submodules, *(each / "python" for each in tree.submodules), *folders]:
        with contextlib.suppress(UserError):
            if not is_beside_the_code(folder) and (name := project_in(tree, folder).name):
                found.setdefault(canonicalize_name(name), folder)
    return found


def _pyproject(tree: WorkingTree, folder: PurePosixPath) -> dict[str, Any]:
    file = folder / "pyproject.toml"
    try:
        table = tomllib.loads(tree.text(file))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{tree.top / file} is not valid TOML: {error}. Mend it.") from error
    return {key: value for key, value in table.items() if isinstance(value, dict)}


def _keys(table: object) -> list[str]:
    """All of them, dotted."""
    if not isinstance(table, dict):
        return []
    return [*table, *(f"{key}.{inner}" for key, value in table.items() for inner in _keys(value))]


def _setup_arguments(tree: WorkingTree, folder: PurePosixPath) -> dict[str | None, Any]:
    """Those that are literals."""
    script, found = tree.parsed(folder / "setup.py"), {}
    for node in ast.walk(script) if script else ():
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup"):
            for keyword in node.keywords:
                with contextlib.suppress(ValueError, TypeError):
                    found[keyword.arg] = ast.literal_eval(keyword.value)
    return found


def _setup_settings(tree: WorkingTree, folder: PurePosixPath) -> configparser.ConfigParser:
    settings = configparser.ConfigParser(interpolation=None)
    settings.add_section("metadata")
    with contextlib.suppress(configparser.Error):
        settings.read_string(tree.text(folder / "setup.cfg"))
    return settings


def _requirements(lines: object) -> list[Requirement]:
    found = []
    for line in lines if isinstance(lines, list | tuple) else ():
        with contextlib.suppress(InvalidRequirement):  # A comment, or one of pip's options.
            found.append(Requirement(re.split(r"\s+(?:#|--|\\)", str(line))[0].strip()))
    return found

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
    """Read the name of the project in `folder`, and the first list of requirements that it has."""
    table = _pyproject(tree, folder).get("project", {})
    script = _setup_arguments(tree, folder)
    settings = _setup_settings(tree, folder)
    lists = {
        "pyproject.toml": table.get("dependencies", []),
        "setup.py": script.get("install_requires", []),
        "setup.cfg": settings.get("options", "install_requires", fallback="").splitlines(),
        "requirements.txt": tree.text(folder / "requirements.txt").splitlines(),
    }
    name = table.get("name") or script.get("name") or settings["metadata"].get("name")
    if not isinstance(name, str):
        name = None
    for file, lines in lists.items():
        if requirements := _requirements(lines):
            return PythonProject(name, requirements, folder / file)
    return PythonProject(name, [], None)


def is_package(tree: WorkingTree) -> bool:
    """Whether `tree` can be installed. A pyproject.toml may hold only a linter's settings."""
    return tree.has("setup.py") or bool({"project", "build-system"} & _pyproject(tree, TOP).keys())


def runs_in_place(tree: WorkingTree) -> bool:
    """Whether installing the package in `tree` would do no more than to copy its files."""
    table = _pyproject(tree, TOP)
    if "project" not in table or "dependencies" in table["project"].get("dynamic", []):
        return False
    if tree.has("setup.py") or tree.has("setup.cfg"):
        return False
    backend = table.get("build-system", {}).get("build-backend", "setuptools.")
    if not str(backend).startswith(_COPYING_BACKENDS):
        return False
    tools = table.get("tool", {})
    backends = {name: tools.get(name) for name in ("hatch", "setuptools", "flit")}
    keys = [*_keys(backends), *_keys(table["project"]), *tools]
    if any(_SHAPING.search(key) for key in keys):
        return False
    if any(file.suffix in _COMPILED for file in tree.files):
        return False
    # Only an installed package can ask for its own version.
    return not any(re.search(r"importlib\b.*metadata", tree.text(file)) for file in tree.own_python)


def inner_projects(tree: WorkingTree) -> dict[str, PurePosixPath]:
    """Return the folders of the packages inside `tree`, by name. Of two, the shallower wins."""
    folders = list(tree.submodules)
    folders += [submodule / "python" for submodule in tree.submodules]
    folders += [file.parent for file in tree.files if file.name in PACKAGING and file.parent != TOP]
    projects: dict[str, PurePosixPath] = {}
    for folder in folders:
        if is_beside_the_code(folder):
            continue
        with contextlib.suppress(UserError):
            if name := project_in(tree, folder).name:
                projects.setdefault(canonicalize_name(name), folder)
    return projects


def _pyproject(tree: WorkingTree, folder: PurePosixPath) -> dict[str, Any]:
    file = folder / "pyproject.toml"
    try:
        table = tomllib.loads(tree.text(file))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{tree.top / file} is not valid TOML: {error}. Mend it.") from error
    return {key: value for key, value in table.items() if isinstance(value, dict)}


def _keys(table: object) -> list[str]:
    """List the dotted keys of `table` and of all the tables in it."""
    if not isinstance(table, dict):
        return []
    keys = list(table)
    for key, value in table.items():
        keys += [f"{key}.{inner}" for inner in _keys(value)]
    return keys


def _setup_arguments(tree: WorkingTree, folder: PurePosixPath) -> dict[str | None, Any]:
    """Return the keyword arguments of `setup()` in the setup.py of `folder` that are literals."""
    script = tree.parsed(folder / "setup.py")
    if script is None:
        return {}
    arguments = {}
    for node in ast.walk(script):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup"):
            for keyword in node.keywords:
                with contextlib.suppress(ValueError, TypeError):
                    arguments[keyword.arg] = ast.literal_eval(keyword.value)
    return arguments


def _setup_settings(tree: WorkingTree, folder: PurePosixPath) -> configparser.ConfigParser:
    settings = configparser.ConfigParser(interpolation=None)
    settings.add_section("metadata")
    with contextlib.suppress(configparser.Error):
        settings.read_string(tree.text(folder / "setup.cfg"))
    return settings


def _requirements(lines: object) -> list[Requirement]:
    if not isinstance(lines, list | tuple):
        return []
    requirements = []
    for line in lines:
        text = re.split(r"\s+(?:#|--|\\)", str(line))[0].strip()
        with contextlib.suppress(InvalidRequirement):  # A comment, or one of pip's options.
            requirements.append(Requirement(text))
    return requirements

"""A user's adapter, read without importing it: that would import its compiler."""

import ast
import importlib.util
from importlib import metadata
from pathlib import Path

from runners.compilers.compiler import AdapterSpec
from zoo.config import local_path
from zoo.errors import UserError
from zoo.hashing import digest
from zoo.python_files import python_sources, syntax_error

GROUP = "zoowatch.adapters"


def installed_adapters() -> dict[str, str]:
    return {point.name: point.value for point in metadata.entry_points(group=GROUP)}


def own_runner(reference: str, folder: Path) -> AdapterSpec:
    """`reference` is "FILE.py:CLASS" or "MODULE:CLASS"."""
    place, _, name = reference.rpartition(":")
    file = local_path(place, folder) if place.lower().endswith(".py") else _file_of(place)
    if file is None or not file.is_file():
        raise UserError(f"The adapter {reference} is not there: {file or place} does not exist.")
    if error := syntax_error(file):
        raise UserError(f"{file} is not valid Python: {error}.")
    stated = _constants(file, name)
    if not isinstance(stated.get("module"), str):
        raise UserError(f'The class {name} in {file} must say `module = "NAME"`, of its compiler.')
    sources = {str(f.relative_to(file.parent)): f.read_bytes() for f in python_sources(file)}
    targets = stated.get("targets")
    return AdapterSpec(
        name=f"{file.name}:{name}",
        version=digest({path: content.hex() for path, content in sources.items()})[:12],
        module=str(stated["module"]),
        package=str(stated.get("package", stated["module"])),
        library=f"lib{stated['module']}",
        frontends=(),
        target=str(targets[0]) if isinstance(targets, tuple | list) and targets else "cpu",
        sources=tuple(sorted(sources.items())),
    )


def _file_of(module: str) -> Path | None:
    top, *inner = module.split(".")
    spec = importlib.util.find_spec(top) if top else None
    if spec is None or not inner:
        return Path(spec.origin) if spec and spec.origin else None
    homes = (Path(home, *inner) for home in spec.submodule_search_locations or [])
    files = (file for home in homes for file in (home.with_suffix(".py"), home / "__init__.py"))
    return next(filter(Path.is_file, files), None)


def _constants(file: Path, name: str) -> dict[str, object]:
    classes = (n for n in ast.parse(file.read_bytes()).body if isinstance(n, ast.ClassDef))
    found = next((each for each in classes if each.name == name), None)
    if found is None:
        raise UserError(f"{file} has no class {name}.")
    constants = {}
    for statement in found.body:
        match statement:
            case ast.Assign([ast.Name(key)], value) | ast.AnnAssign(ast.Name(key), _, value) if (
                value
            ):
                try:
                    constants[key] = ast.literal_eval(value)
                except ValueError:
                    continue
    return constants

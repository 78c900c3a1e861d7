"""Reads an adapter's manifest from its source, as importing it would import its compiler."""

import ast
import contextlib
import importlib.util
import re
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from zoowatch.zoo.support import syntax_trees
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import syntax_error


@dataclass(frozen=True)
class Manifest:
    """Each field but `file` is the adapter's class attribute of that name."""

    file: Path
    module: str = ""  # what the compiler is imported as
    package: str = ""  # where its releases come from; by default `module`
    targets: tuple[str, ...] = ("cpu",)  # with the default one first
    gpu_targets: tuple[str, ...] = ()  # the defaults of a model that is meant for a GPU
    gpu_imports: tuple[str, ...] = ()  # slow modules, which such models' probes import once
    # Patterns for targets, each with the pin of a vendor's package that compiles their code.
    gpu_tools: tuple[tuple[str, str], ...] = ()
    pipelines: tuple[str, ...] = ()  # `transform` gets the chosen one as `pipeline["variant"]`.
    frontend_packages: tuple[str, ...] = ()  # that every build of it gets
    # Formats, each with a requirement that a build gets only for jobs on such a model.
    format_packages: tuple[tuple[str, str], ...] = ()
    sibling_packages: tuple[str, ...] = ()  # released with `package`, under the same version
    library_prefix: str = ""  # of its native libraries' names; by default "lib" and `module`
    nightly: tuple[str, ...] = ()  # the built-in suites that it reads; see `nightly_suites`
    uses_system_python: bool = False  # if zoowatch's own environment lacks the compiler
    variables: tuple[tuple[str, str], ...] = ()  # for its probes. They overrule the config's `env`.
    reproducer: str = ""  # a template, from the folder of `file`
    prints_ir: bool = False  # Each pass run that has a fingerprint has IR for `ir` to print.
    supports_blame: bool = False  # It can leave passes out, so that `blame` has trials to make.
    pipelines_without_blame: tuple[str, ...] = ()  # But not in these.
    inference_passes: tuple[str, ...] = ()  # They report a fault, and do not make it.
    container_passes: tuple[str, ...] = ()  # They only run others.
    # Formats, each with its frontend: a path from `module`'s folder, whose only product is IR.
    frontends: tuple[tuple[str, str], ...] = ()
    # Patterns for the errors of Python that asks its native libraries for what they lack.
    lacking_native: tuple[str, ...] = ()
    # For `coverage --code`: each area's name, and patterns for its files from `module`'s folder.
    code_areas: tuple[tuple[str, ...], ...] = ()
    # The rest count for built-in adapters. A user's has the digest of its source as its version.
    adapter_version: int = 0  # Bump when the adapter could give a known job another result.
    adapter_variants: tuple[str, ...] = ()
    # For signatures: the prefixes of its operators; patterns for where printed IR begins in a
    # message, and for calls whose operands vary; and patterns for its names, with what they become.
    dialects: tuple[str, ...] = ()
    ir_starts: tuple[str, ...] = ()
    ir_calls: tuple[str, ...] = ()
    masks: tuple[tuple[str, str], ...] = ()

    def packages_for(self, model_format: str) -> tuple[str, ...]:
        return tuple(package for name, package in self.format_packages if name == model_format)


@cache
def built_in_manifests() -> dict[str, Manifest]:
    # Not from this file's path: Ray puts each of our packages into a folder of its own on a node.
    package = _file_of("zoowatch_probe.adapters")
    files = sorted(package.parent.glob("*/manifest.py")) if package else []
    if not files:
        raise UserError("The built-in adapters are missing. Install zoowatch again.")
    return {file.parent.name: _read(file, "Manifest") for file in files}


def nightly_suites(manifest: Manifest) -> tuple[str, ...]:
    """Return the suites that `nightly` stands for, with the adapter that has `manifest`.

    One that names none gets those of the built-in adapter for its module, or else some of ONNX.
    """
    for known in [manifest, *built_in_manifests().values()]:
        if known.nightly and known.module == manifest.module:
            return known.nightly
    return ("smoke", "decoders", "generated-core")


@cache
def gpu_tools(manifest: Manifest, target: str) -> tuple[str, ...]:
    """Return the packages that compile the code for `target`, with the adapter that has `manifest`.

    One that names none gets those of the built-in adapter for its module.
    """
    for known in [manifest, *built_in_manifests().values()]:
        if known.gpu_tools and known.module == manifest.module:
            return tuple(pin for pattern, pin in known.gpu_tools if re.search(pattern, target))
    return ()


def installed_adapters() -> dict[str, str]:
    return {point.name: point.value for point in metadata.entry_points(group="zoowatch.adapters")}


def own_manifest(reference: str, folder: Path) -> Manifest:
    """Read the adapter at `reference`: "MODULE:CLASS", or "FILE.py:CLASS" from `folder`."""
    place, _, name = reference.rpartition(":")
    file = local_path(place, folder) if place.lower().endswith(".py") else _file_of(place)
    if file is None or not file.is_file():
        raise UserError(f"The adapter {reference} is not there: {file or place} does not exist.")
    if error := syntax_error(file):
        raise UserError(f"{file} is not valid Python: {error}.")
    return _read(file, name)


def _file_of(module: str) -> Path | None:
    """Find the file of the dotted name `module`, without importing the packages above it."""
    top, *inner = module.split(".")
    spec = importlib.util.find_spec(top) if top else None
    if spec is None:
        return None
    if not inner:
        return Path(spec.origin) if spec.origin else None
    for location in spec.submodule_search_locations or []:
        path = Path(location, *inner)
        for file in (path.with_suffix(".py"), path / "__init__.py"):
            if file.is_file():
                return file
    return None


def _read(file: Path, name: str) -> Manifest:
    """Read the manifest from the class `name` in `file`."""
    stated = _stated_fields(_class_in(file, name))
    if "module" not in stated:
        raise UserError(f'The class {name} in {file} must say `module = "NAME"`, of its compiler.')
    stated.setdefault("package", stated["module"])
    stated.setdefault("library_prefix", f"lib{stated['module']}")
    return Manifest(file, **stated)


def _class_in(file: Path, name: str) -> ast.ClassDef:
    for node in syntax_trees.parse(file.read_bytes()).body:
        if isinstance(node, ast.ClassDef) and node.name == name:
            return node
    raise UserError(f"{file} has no class {name}.")


def _stated_fields(definition: ast.ClassDef) -> dict[str, Any]:
    """Return the fields of a manifest that `definition` sets to literals of the right type."""
    stated = {}
    for statement in definition.body:
        match statement:
            case ast.Assign([ast.Name(key)], node) | ast.AnnAssign(ast.Name(key), _, node) if node:
                # The value may be no literal, and the key no field.
                with contextlib.suppress(ValueError, AttributeError):
                    value = ast.literal_eval(node)
                    if isinstance(value, list):
                        value = tuple(value)
                    if value and type(value) is type(getattr(Manifest, key)):
                        stated[key] = value
    return stated

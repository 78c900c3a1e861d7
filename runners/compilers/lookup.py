"""The compilers that zoowatch knows, with the user's entries laid over them."""

import os
import re
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from zoowatch.runners.compilers.compiler import FROM_NODE, AdapterSpec, Compiler, Recipe
from zoowatch.zoo.config import IN_CHECKOUT, CompilerSettings, Config
from zoowatch.zoo.config.adapters import adapter_of, entry_of
from zoowatch.zoo.records.specs import libraries_in
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import python_sources


def find_compiler(name: str, config: Config) -> Compiler:
    """Return the compiler `name`, as its adapter and its entry in `config` describe it."""
    entry = entry_of(name, config)
    settings = config.compilers.get(entry, CompilerSettings())
    if entry != name:
        settings = settings.model_copy(update={"libraries": libraries_in(name)})
    adapter = _adapter(entry, config)
    releases = settings.releases
    if releases:
        releases = str(local_path(releases, config.folder))
    return Compiler(
        name=name,
        adapter=adapter,
        package=settings.package or adapter.manifest.package,
        requires=[text for text in settings.requires if not text.startswith(IN_CHECKOUT)],
        python=_python(settings, adapter, config.folder),
        env=_env(settings, config.folder),
        written_env=settings.env,
        recipe=_recipe(settings, config.folder),
        releases=releases,
    )


def _python(settings: CompilerSettings, adapter: AdapterSpec, folder: Path) -> str | None:
    """Return the compiler's Python as a version or a full path, or None for our own."""
    python = settings.python
    manifest = adapter.manifest
    if python is None and manifest.uses_system_python and not find_spec(manifest.module):
        python = shutil.which("python3", path=os.defpath)
    if python and "/" in python:
        return str(local_path(python, folder))
    return python


def _adapter(entry: str, config: Config) -> AdapterSpec:
    """Read the adapter of the compiler `entry`. A user's has a digest of its code as a version."""
    reference, manifest = adapter_of(entry, config)
    if ":" not in reference:
        return AdapterSpec(reference, manifest.adapter_version, manifest)
    file = manifest.file
    sources = {}
    for source in python_sources(file):
        sources[str(source.relative_to(file.parent))] = source.read_bytes()
    version = digest({path: content.hex() for path, content in sources.items()})[:12]
    name = f"{file.name}:{reference.rpartition(':')[2]}"
    return AdapterSpec(name, version, manifest, tuple(sorted(sources.items())))


def _env(settings: CompilerSettings, folder: Path) -> dict[str, str]:
    env = {name: value.replace("{config}", str(folder)) for name, value in settings.env.items()}
    if FROM_NODE in env.get("PYTHONPATH", ""):
        raise UserError(
            f"PYTHONPATH in `env` cannot hold {FROM_NODE}, as the code on it is part of the build. "
            "Name its folders."
        )
    if "PYTHONPATH" in env:  # A probe runs in a folder of its own.
        entries = []
        for entry in env["PYTHONPATH"].split(os.pathsep):
            if entry.startswith("{checkout}"):
                entries.append(entry)
            elif entry:
                entries.append(str(local_path(entry, folder)))
        env["PYTHONPATH"] = os.pathsep.join(entries)
    return env


def _recipe(settings: CompilerSettings, folder: Path) -> Recipe | None:
    if settings.repo is None:
        return None
    in_checkout = [text for text in settings.requires if text.startswith(IN_CHECKOUT)]
    recipe = Recipe(
        repo=_location(settings.repo, folder),
        commands=settings.build,
        native=settings.native,
        outputs=settings.outputs,
        ignore=settings.ignore,
        folders=[text.removeprefix(IN_CHECKOUT) for text in in_checkout],
        submodules=settings.submodules,
        mirrors={url: _location(mirror, folder) for url, mirror in settings.mirrors.items()},
        timeout=settings.build_timeout,
        tag=settings.tag,
        url=settings.url,
        libraries=settings.libraries,
    )
    if settings.libraries:
        return replace(recipe, commands=[], outputs=[], folders=[], submodules=False)
    return recipe


def _location(text: str, folder: Path) -> str:
    """Return a URL as it is, and a path as a full one, which keeps its final slash."""
    if re.match(r"[\w.+-]+://|[\w.-]+@[\w.-]+:", text):
        return text
    path = str(local_path(text, folder))
    return f"{path}/" if text.endswith("/") else path

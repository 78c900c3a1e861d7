"""The compilers that zoowatch knows, with the user's entries laid over them."""

import os
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

from zoowatch.runners.compilers.compiler import FROM_NODE, AdapterSpec, Compiler, Recipe
from zoowatch.zoo.config import IN_CHECKOUT, CompilerSettings, Config
from zoowatch.zoo.records.manifests import built_in_manifests, installed_adapters, own_manifest
from zoowatch.zoo.support.errors import UserError, suggest
from zoowatch.zoo.support.hashing import digest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import python_sources


def find_compiler(name: str, config: Config) -> Compiler:
    settings = config.compilers.get(name, CompilerSettings())
    adapter = _adapter(name, settings, config)
    python = settings.python
    if (
        python is None
        and adapter.manifest.uses_system_python
        and not find_spec(adapter.manifest.module)
    ):
        python = shutil.which("python3", path=os.defpath)
    return Compiler(
        name=name,
        adapter=adapter,
        package=settings.package or adapter.manifest.package,
        requires=[text for text in settings.requires if not text.startswith(IN_CHECKOUT)],
        python=str(local_path(python, config.folder)) if python and "/" in python else python,
        env=_env(settings, config.folder),
        written_env=settings.env,
        recipe=_recipe(settings, config.folder),
        releases=settings.releases and str(local_path(settings.releases, config.folder)),
    )


def _adapter(name: str, settings: CompilerSettings, config: Config) -> AdapterSpec:
    built_in = {
        key: AdapterSpec(key, manifest.adapter_version, manifest)
        for folder, manifest in built_in_manifests().items()
        for key in [folder, *(f"{folder}-{variant}" for variant in manifest.adapter_variants)]
    }
    wanted = settings.runner or name
    if wanted in built_in:
        return built_in[wanted]
    installed = installed_adapters()
    if ":" in (settings.runner or "") or wanted in installed:
        return _own_adapter(installed.get(wanted, wanted), config.folder)
    if name not in config.compilers:
        hint = suggest(name, [*built_in, *installed, *config.compilers])
        raise UserError(
            f"There is no compiler {name!r}. {hint} Your own go in [compilers.NAME] in the config."
        )
    problem = f"has the unknown runner {wanted!r}" if settings.runner else "needs a `runner`"
    raise UserError(
        f"[compilers.{name}] {problem}. {suggest(settings.runner or '', [*built_in, *installed])}"
    )


def _own_adapter(reference: str, folder: Path) -> AdapterSpec:
    manifest = own_manifest(reference, folder)
    file = manifest.file
    sources = {str(f.relative_to(file.parent)): f.read_bytes() for f in python_sources(file)}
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
        env["PYTHONPATH"] = os.pathsep.join(
            entry if entry.startswith("{checkout}") else str(local_path(entry, folder))
            for entry in env["PYTHONPATH"].split(os.pathsep)
            if entry
        )
    return env


def _recipe(settings: CompilerSettings, folder: Path) -> Recipe | None:
    if settings.repo is None:
        return None
    return Recipe(
        repo=_location(settings.repo, folder),
        commands=settings.build,
        native=settings.native,
        outputs=settings.outputs,
        ignore=settings.ignore,
        folders=[
            t.removeprefix(IN_CHECKOUT) for t in settings.requires if t.startswith(IN_CHECKOUT)
        ],
        submodules=settings.submodules,
        mirrors={url: _location(to, folder) for url, to in settings.mirrors.items()},
        timeout=settings.build_timeout,
        tag=settings.tag,
        url=settings.url,
    )


def _location(text: str, folder: Path) -> str:
    is_url = re.match(r"[\w.+-]+://|[\w.-]+@[\w.-]+:", text)
    return text if is_url else str(local_path(text, folder)) + ("/" if text.endswith("/") else "")

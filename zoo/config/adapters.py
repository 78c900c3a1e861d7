"""Decides which adapter drives a compiler."""

from zoowatch.zoo.config.sections.top_level import Config
from zoowatch.zoo.records.manifests import (
    Manifest,
    built_in_manifests,
    installed_adapters,
    own_manifest,
)
from zoowatch.zoo.records.specs import plain_name
from zoowatch.zoo.support.errors import UserError, suggest


def entry_of(compiler: str, config: Config) -> str:
    """Return the NAME of the [compilers.NAME] for `compiler`, which may also name libraries."""
    return compiler if compiler in config.compilers else plain_name(compiler)


def adapter_of(entry: str, config: Config) -> tuple[str, Manifest]:
    """Return the adapter of the compiler `entry`, and its manifest.

    A built-in adapter is returned by its name, and any other as FILE:CLASS or MODULE:CLASS.
    """
    runner = config.compilers[entry].runner if entry in config.compilers else None
    wanted = runner or entry
    built_in = _built_in_adapters()
    if wanted in built_in:
        return wanted, built_in[wanted]
    if runner and ":" in runner:
        return runner, own_manifest(runner, config.folder)
    installed = installed_adapters()
    if wanted in installed:
        return installed[wanted], own_manifest(installed[wanted], config.folder)
    if entry not in config.compilers:
        hint = suggest(entry, [*built_in, *installed, *config.compilers])
        raise UserError(
            f"There is no compiler {entry!r}. {hint} Your own go in [compilers.NAME] in the config."
        )
    problem = f"has the unknown runner {wanted!r}" if runner else "needs a `runner`"
    raise UserError(
        f"[compilers.{entry}] {problem}. {suggest(runner or '', [*built_in, *installed])}"
    )


def _built_in_adapters() -> dict[str, Manifest]:
    adapters = {}
    for folder, manifest in built_in_manifests().items():
        adapters[folder] = manifest
        for variant in manifest.adapter_variants:
            adapters[f"{folder}-{variant}"] = manifest
    return adapters

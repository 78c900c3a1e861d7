"""The whole config, which holds all the sections."""

import contextlib
from functools import cached_property
from pathlib import Path

import pydantic

from zoowatch.zoo.config.sections.base import Section
from zoowatch.zoo.config.sections.compilers import CompilerSettings, PipelineSettings
from zoowatch.zoo.config.sections.machines import (
    CacheSettings,
    ClusterSettings,
    Limits,
    TargetSettings,
)
from zoowatch.zoo.config.sections.models import ModelSettings, SuiteSettings
from zoowatch.zoo.config.sections.verdicts import KnownFailure, LatencySettings
from zoowatch.zoo.config.sections.watching import (
    GitHubSettings,
    WatchSettings,
    WebhookSettings,
)
from zoowatch.zoo.records.manifests import built_in_manifests, installed_adapters, own_manifest
from zoowatch.zoo.support.errors import UserError


class Config(Section):
    cluster: ClusterSettings = ClusterSettings()
    latency: LatencySettings = LatencySettings()
    watch: WatchSettings = WatchSettings()
    webhooks: dict[str, WebhookSettings] = {}
    github: GitHubSettings | None = None
    known: dict[str, KnownFailure] = {}
    targets: dict[str, TargetSettings] = {}
    limits: Limits = Limits()
    cache: CacheSettings = CacheSettings()
    compilers: dict[str, CompilerSettings] = {}
    pipelines: dict[str, PipelineSettings] = {}
    models: dict[str, ModelSettings] = {}
    suites: dict[str, SuiteSettings] = {}
    _folder: Path = pydantic.PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def folder(self) -> Path:
        """What relative paths start from: the config's folder, else the current one."""
        return self._folder

    @property
    def declared_models(self) -> list[str]:
        """The names of the [models.NAME] entries that declare a model, and do not just tune one."""
        return [name for name, entry in self.models.items() if entry.declares]

    def declares(self, name: str) -> bool:
        """Whether `name` is one of the config's suites or declared models."""
        return name in self.suites or (name in self.models and self.models[name].declares)

    @property
    def secret_variables(self) -> list[str]:
        """The environment variables that hold a webhook's address or GitHub's token."""
        names = [webhook.url_env for webhook in self.webhooks.values() if webhook.url_env]
        if self.github:
            names.append(self.github.token_env)
        return names

    def board(self, target: str) -> TargetSettings | None:
        """Return the settings of `target` if it is a board."""
        settings = self.targets.get(target)
        return settings if settings and settings.address else None

    @cached_property
    def pipeline_names(self) -> list[str]:
        """The names of the built-in pipelines, of every adapter's, and of the config's own."""
        references = []
        for compiler in self.compilers.values():
            if compiler.runner and ":" in compiler.runner:
                references.append(compiler.runner)
        references += installed_adapters().values()
        manifests = list(built_in_manifests().values())
        for reference in references:
            with contextlib.suppress(UserError):  # It is reported when that compiler is used.
                manifests.append(own_manifest(reference, self.folder))
        names = ["default", "composite"]
        for manifest in manifests:
            names += manifest.pipelines
        return [*names, *self.pipelines]

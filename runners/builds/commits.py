"""Describes a commit's build without building it, so that known results cost nothing."""

import time
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from zoowatch.runners.builds import failures
from zoowatch.runners.builds.commit_packages import PACKAGING, CommitPackages
from zoowatch.runners.builds.examine import code_on_path, platform_name
from zoowatch.runners.builds.git.checkouts import left_out
from zoowatch.runners.builds.git.links import web_link
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.git.submodules import open_repository, parts_of
from zoowatch.runners.builds.native.shared_builds import NativeBuilds
from zoowatch.runners.builds.packages.pins import pinned_versions
from zoowatch.runners.builds.resolved import TRIAL, PlannedBuild, ResolvedBuild
from zoowatch.runners.builds.sources import CommitSource
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.hashing import digest

_TREE_VERSION = 1  # Bump when the notes that are kept on trees and their builds change form.


class Commits:
    """The commits of one compiler."""

    def __init__(self, compiler: Compiler, retry: bool = False) -> None:
        if compiler.recipe is None:
            raise UserError(
                f"To test commits of {compiler.name}, set `repo` in [compilers.{compiler.name}] "
                "in the config, to a clone or a URL."
            )
        self.compiler = compiler
        self.recipe = compiler.recipe
        self.repository = open_repository(self.recipe.repo)
        self.packages = CommitPackages(compiler, self.recipe, self.repository)
        self._retry, self._began = retry, time.time()
        self._retried: set[str] = set()

    @property
    def history(self) -> Repository:
        return self.repository

    def label(self, commit: str) -> str:
        return f"{self.compiler.name}@git:{commit}"

    @cached_property
    def natives(self) -> NativeBuilds:
        return NativeBuilds(self.repository, self.recipe, self._tree_key, self._retry)

    @cache  # noqa: B019 - This lives as long as the command.
    def has_build(self, commit: str) -> bool:
        return bool(self.recipe.commands) or self.packages.is_installed(commit)

    def native_state(self, commit: str) -> str | None:
        """Equal for commits that are expected to share a native build."""
        return self.natives.state(commit) if self.has_build(commit) else None

    def unbuilt(self, commit: str) -> str | None:
        return self.natives.unbuilt(commit) if self.has_build(commit) else None

    def resolve(self, commit: str, packages_of: str | None = None) -> ResolvedBuild:
        """With `packages_of`, the commit is built with the packages of that other one."""
        label = self.label(commit) + (
            f" with the packages of {packages_of[:10]}" if packages_of else ""
        )
        about = self.repository.commit(commit)
        self._check_env(commit)
        self._check_paths()
        build = Build(
            id=digest("broken", commit, self._recipe_key),
            label=label,
            compiler=self.compiler.name,
            kind="control" if packages_of else "git",
            date=about.date.isoformat(),
            python=self.packages.python_version,
            platform=platform_name(),
            commit=commit,
            parents=about.parents,
            depth=self.repository.depth(commit),
            subject=about.subject,
            author=about.author,
            pr=about.pr,
            link=self.link(commit),
        )
        try:
            pins = self.packages.pins(packages_of or commit)
            parts = parts_of(self.repository, commit, self.recipe)
            folders = self.packages.folders(commit)
        except Untestable as error:
            return ResolvedBuild(build, self.compiler).broken(error)
        files = self.repository.files(commit)
        surroundings = [self._recipe_key, pins, self._code_on_path, self.compiler.adapter.name]
        module = f"/{self.compiler.adapter.manifest.module}/__init__.py"
        source = CommitSource(
            compiler=self.compiler,
            pins=pins,
            label=label,
            folders=folders,
            content=digest(files, self.recipe.submodules, left_out(parts)),
            tree_key=self._tree_key,
            parts=parts,
            tags=self.repository.tags,
            outputs=None,
            # Near the top: a package of passes may well have a subpackage of that name.
            holds_compiler=any(
                f"/{path}" in (module, f"/python{module}", f"/src{module}") for *_, path in files
            ),
        )
        build = replace(
            build,
            id=digest(files, surroundings, *left_out(parts)),
            packages=pinned_versions(pins) | {each.name: each.version for each in folders},
            shares=digest(self._relevant_content(commit), surroundings)
            if self.recipe.ignore
            else None,
        )
        natives = self.natives if self.has_build(commit) else None
        resolved = PlannedBuild(build, self.compiler, source, natives).as_of_now()
        failure = (natives and natives.failure(commit)) or self._failure(resolved.load_key)
        return resolved.broken(failure) if failure else resolved

    def over_build_of(self, commit: str, other: str) -> PlannedBuild | None:
        """A guess at the commit: its files, with the native build and the packages of `other`."""
        own, base = self.resolve(commit, packages_of=other), self.resolve(other)
        if not isinstance(own, PlannedBuild) or not isinstance(base, PlannedBuild) or base.unbuilt:
            return None
        source = replace(own.source, outputs=base.source.outputs, folders=base.source.folders)
        return _on_trial(own, source)

    def with_own_build(self, commit: str) -> PlannedBuild | None:
        """The commit with a native build that is made from it, though it could share another's."""
        own = self.resolve(commit)
        if not isinstance(own, PlannedBuild):
            return None
        outputs = self.natives.outputs(self.natives.own_name(commit))
        return _on_trial(own, replace(own.source, outputs=outputs))

    def link(self, commit: str) -> str | None:
        home = self.repository.upstream_with(commit) or self.recipe.url or self.repository.origin
        about = self.repository.commit(commit)
        return web_link(home, commit, about.subject, about.body)

    def tagged(self, version: str) -> str | None:
        """The commit of a release. By its tag alone, as a branch may have the same name."""
        patterns = [self.recipe.tag] if self.recipe.tag else ["v{version}", "{version}"]
        names = (f"refs/tags/{pattern.replace('{version}', version)}" for pattern in patterns)
        return next(filter(None, map(self.repository.find, names)), None)

    @cached_property
    def _code_on_path(self) -> list[str]:
        return code_on_path(self.compiler.env_in(None))

    @cached_property
    def _recipe_key(self) -> str:
        recipe = self.recipe
        how = [recipe.commands, recipe.native, recipe.outputs, recipe.submodules, *recipe.folders]
        return digest(how, self.compiler.written_env, self.packages.python_version, platform_name())

    @cached_property
    def _tree_key(self) -> str:
        return digest(self.recipe.repo, self._recipe_key, _TREE_VERSION)

    def _failure(self, key: str) -> Untestable | None:
        if self._retry and key not in self._retried:
            self._retried.add(key)
            failures.forget(key)
        return failures.recall(key, self._began)

    def _relevant_content(self, commit: str) -> str:
        return digest(self.repository.files(commit, *(f":!{path}" for path in self.recipe.ignore)))

    def _check_env(self, commit: str) -> None:
        """Else every commit would be the same code, and nothing would ever differ."""
        section = f"[compilers.{self.compiler.name}]"
        for entry in map(Path, self.compiler.env.get("PYTHONPATH", "").split(":")):
            if self.repository.is_local and entry.is_relative_to(self.recipe.repo):
                inside = entry.relative_to(self.recipe.repo)
                if self.repository.files(commit, str(inside)):
                    raise UserError(
                        f"PYTHONPATH in {section} names your working tree, and not the commit "
                        f'under test. Write "{Path("{checkout}", inside)}".'
                    )
        installs = self.recipe.commands is None and (
            self.has_build(commit) or any(map(self.repository.ever_had, PACKAGING))
        )
        if not installs and not any("{checkout}" in text for text in self.compiler.env.values()):
            raise UserError(
                f"Nothing in {section} leads to the commit's files. Set something like "
                'env = { PYTHONPATH = "{checkout}/python" }.'
            )

    @cache  # noqa: B019
    def _check_paths(self) -> None:
        section = f"[compilers.{self.compiler.name}]"
        for path in self.recipe.native:
            if not self.repository.ever_had(path):
                raise UserError(
                    f"`native` in {section} names {path!r}, which no commit has. For what is "
                    "inside a submodule, name the submodule."
                )
        for path in self.recipe.folders:
            if not self.repository.ever_had(path) and not self.packages.is_in_submodule(path):
                raise UserError(
                    f"`requires` in {section} names the folder {path!r}, which no commit has."
                )


def _on_trial(own: PlannedBuild, source: CommitSource) -> PlannedBuild:
    """Under an id of its own, so that nothing which is known of it is taken for the commit's."""
    identity = digest(own.build.id, source.outputs and source.outputs.name)
    return PlannedBuild(replace(own.build, id=identity, kind=TRIAL), own.compiler, source)

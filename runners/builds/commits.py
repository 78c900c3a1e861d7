"""Describes a commit's build without building it, so that known results cost nothing."""

from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path

from zoowatch.runners.builds import failures
from zoowatch.runners.builds.commit_content import parts_by_role, relevant_files
from zoowatch.runners.builds.commit_packages import PACKAGING, CommitPackages
from zoowatch.runners.builds.examine import code_on_path, platform_name
from zoowatch.runners.builds.git.checkouts import left_out
from zoowatch.runners.builds.git.links import web_link
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.builds.git.submodules import open_repository, parts_of
from zoowatch.runners.builds.native.shared_builds import NativeBuilds
from zoowatch.runners.builds.packages.pins import pinned_versions
from zoowatch.runners.builds.packages.releases import choose_release
from zoowatch.runners.builds.release_libraries import ReleaseLibraries, python_root
from zoowatch.runners.builds.resolved import TRIAL, PlannedBuild, ResolvedBuild
from zoowatch.runners.builds.sources import CommitSource
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.specs import libraries_in
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.hashing import digest

_TREE_VERSION = 2  # Part of the path of a build. With another, compiler caches would miss.


class Commits:
    """The commits of one compiler."""

    def __init__(self, compiler: Compiler, retry: bool = False) -> None:
        """With `retry`, every commit is built anew, even one that is remembered not to build."""
        if compiler.recipe is None:
            raise UserError(
                f"To test commits of {compiler.name}, set `repo` in [compilers.{compiler.name}] "
                "in the config, to a clone or a URL."
            )
        self.recipe = compiler.recipe
        self.repository = open_repository(self.recipe.repo)
        self.libraries: ReleaseLibraries | None = None
        if self.recipe.libraries and libraries_in(compiler.name):
            release = choose_release(compiler, self.recipe.libraries)
            compiler = replace(compiler, python=release.python or compiler.python)
            self.libraries = ReleaseLibraries(compiler, release, self.repository)
        self.compiler = compiler
        self.packages = CommitPackages(compiler, self.recipe, self.repository)
        self._retry = retry
        self._retried: set[str] = set()

    @property
    def history(self) -> Repository:
        return self.repository

    def label(self, commit: str) -> str:
        return f"{self.compiler.name}@git:{commit}"

    @cached_property
    def natives(self) -> NativeBuilds:
        return NativeBuilds(self.repository, self.recipe, self._tree_key)

    @cache  # noqa: B019 - This lives as long as the command.
    def has_build(self, commit: str) -> bool:
        return bool(self.recipe.commands) or self.packages.is_installed(commit)

    def native_state(self, commit: str) -> str | None:
        """Returns a name that is equal for commits that are expected to share a native build."""
        return self.natives.state(commit) if self.has_build(commit) else None

    def unbuilt(self, commit: str) -> str | None:
        """Names the native state that is still to be built for `commit`, if any."""
        return self.natives.unbuilt(commit) if self.has_build(commit) else None

    def resolve(self, commit: str, packages_of: str | None = None) -> ResolvedBuild:
        """Returns the build of `commit`: planned, or broken if it is known not to work.

        With `packages_of`, the commit gets the packages of that other commit.
        """
        build = self._describe(commit, packages_of)
        self._check_env(commit)
        self._check_paths()
        try:
            source = self._source(commit, build.label, packages_of)
        except Untestable as error:
            return ResolvedBuild(build, self.compiler).broken(error)
        build = self._identified(build, source)
        natives = self.natives if self.has_build(commit) else None
        planned = PlannedBuild(build, self.compiler, source, natives)
        planned = planned.anew() if self._retry else planned.as_of_now()
        if natives and (failure := natives.failure(commit)):
            return planned.broken(failure)
        if load_failure := self._failure(planned.load_key):
            return planned.broken(load_failure)
        return planned

    def _source(self, commit: str, label: str, packages_of: str | None) -> CommitSource:
        libraries = self.libraries
        module = self.compiler.adapter.manifest.module
        parts = parts_of(self.repository, commit, self.recipe)
        files = self.repository.files(commit)
        return CommitSource(
            compiler=self.compiler,
            pins=libraries.pins if libraries else self.packages.pins(packages_of or commit),
            label=label,
            folders=self.packages.folders(commit),
            content=digest(files, self.recipe.submodules, left_out(parts)),
            tree_key=self._tree_key,
            parts=parts,
            tags=self.repository.tags,
            outputs=libraries.outputs(commit) if libraries else None,
            holds_compiler=python_root(self.repository, commit, module) is not None,
            python_root=libraries.root_of(commit) if libraries else None,
        )

    def _identified(self, build: Build, source: CommitSource) -> Build:
        """Returns `build` with its ids, and the packages of its `source`."""
        assert build.commit
        repository, commit = self.repository, build.commit
        adapter = self.compiler.adapter
        surroundings: list[object] = [self._recipe_key, source.pins, self._code_on_path]
        surroundings.append(adapter.name)
        within = []
        if self.libraries:
            surroundings.append(source.outputs_name)
            within = self.libraries.read_by_jobs(commit)
        relevant = relevant_files(repository, commit, self.recipe, within)
        shares = backend = frontends = None
        if self.recipe.ignore or self.libraries:
            shares = digest(digest(relevant), surroundings)
        root = python_root(repository, commit, adapter.manifest.module)
        if adapter.manifest.frontends and root is not None:
            rest, frontends = parts_by_role(relevant, repository, commit, adapter.manifest, root)
            backend = digest(rest, surroundings)
        from_folders = {folder.name: folder.version for folder in source.folders}
        return replace(
            build,
            id=digest(repository.files(commit), surroundings, *left_out(source.parts)),
            packages=pinned_versions(source.pins) | from_folders,
            shares=shares,
            backend=backend,
            frontends=frontends,
        )

    def _describe(self, commit: str, packages_of: str | None) -> Build:
        """Returns what git says of `commit`, under the id that it keeps if it cannot be planned."""
        label, kind = self.label(commit), "git"
        if packages_of:
            label += f" with the packages of {packages_of[:10]}"
            kind = "control"
        about = self.repository.commit(commit)
        return Build(
            id=digest("broken", commit, self._recipe_key),
            label=label,
            compiler=self.compiler.name,
            kind=kind,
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
            libraries=self.libraries.name if self.libraries else None,
            native=self.libraries.native_code(commit) if self.libraries else None,
        )

    def over_build_of(self, commit: str, other: str) -> PlannedBuild | None:
        """Plans a guess at `commit`: its files, with the native build and packages of `other`."""
        guess = self.resolve(commit, packages_of=other)
        base = self.resolve(other)
        if not isinstance(guess, PlannedBuild) or not isinstance(base, PlannedBuild):
            return None
        if base.unbuilt:
            return None
        source = replace(guess.source, outputs=base.source.outputs, folders=base.source.folders)
        # With an id of its own, so that no result passes for the commit's.
        identity = digest(guess.build.id, source.outputs_name)
        return PlannedBuild(replace(guess.build, id=identity, kind=TRIAL), guess.compiler, source)

    def link(self, commit: str) -> str | None:
        home = self.repository.upstream_with(commit) or self.recipe.url or self.repository.origin
        about = self.repository.commit(commit)
        return web_link(home, commit, about.subject, about.body)

    def tagged(self, version: str) -> str | None:
        """Finds the commit of `version` by its tag alone, as a branch may have the same name."""
        patterns = [self.recipe.tag] if self.recipe.tag else ["v{version}", "{version}"]
        # All flavours of a release come from one commit, unless they have tags of their own.
        for spelling, pattern in product([version, version.partition("+")[0]], patterns):
            tag = pattern.replace("{version}", spelling)
            if commit := self.repository.find(f"refs/tags/{tag}"):
                return commit
        return None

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
        return failures.recall(key)

    def _check_env(self, commit: str) -> None:
        """Refuses an `env` under which jobs would not run the files of `commit`.

        Every commit would then be the same code, and nothing would ever differ.
        """
        section = f"[compilers.{self.compiler.name}]"
        for entry in map(Path, self.compiler.env.get("PYTHONPATH", "").split(":")):
            if self.repository.is_local and entry.is_relative_to(self.recipe.repo):
                inside = entry.relative_to(self.recipe.repo)
                if self.repository.files(commit, str(inside)):
                    raise UserError(
                        f"PYTHONPATH in {section} names your working tree, and not the commit "
                        f'under test. Write "{Path("{checkout}", inside)}".'
                    )
        if self.libraries:
            return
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
        """Refuses paths in `native` and `requires` that no commit has, as they must be typos."""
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

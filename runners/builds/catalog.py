"""Turns SPECs into builds: it expands ranges, installs releases and describes commits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.examine import examine
from zoowatch.runners.builds.nearest_release import nearest_that_works
from zoowatch.runners.builds.packages.installed_releases import check_version, installed_release
from zoowatch.runners.builds.packages.pins import package_name
from zoowatch.runners.builds.packages.releases import choose_release, releases_between
from zoowatch.runners.builds.resolved import ResolvedBuild, UsableBuild
from zoowatch.runners.builds.sources import BuildSource, ReleaseSource
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.runners.compilers.lookup import find_compiler
from zoowatch.zoo.config import Config
from zoowatch.zoo.config.values import NEAREST
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.specs import Spec, libraries_in, parse_single, parse_spec, plain_name
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.hashing import digest


class Catalog:
    def __init__(self, config: Config, say: Callable[[str], None], retry: bool = False) -> None:
        """With `retry`, every commit is built anew, even one that is remembered not to build."""
        self._config = config
        self._say = say
        self.retry = retry
        self.commits = cache(self._commits)

    def compiler(self, name: str) -> Compiler:
        return find_compiler(name, self._config)

    def _commits(self, name: str) -> Commits:
        return Commits(self.compiler(name), self.retry)

    def expand(self, texts: Sequence[str], every: int = 1) -> list[Spec]:
        """Returns the single builds that `texts` name, in the order given, each once.

        Of a range, that is `every` Nth build and the last.
        """
        specs: list[Spec] = []
        for text in texts:
            members = self._members(parse_spec(text))
            specs += members[::every]
            specs.append(members[-1])
        return list(map(self.with_libraries, dict.fromkeys(specs)))

    def with_libraries(self, spec: Spec) -> Spec:
        """Returns `spec`, with the release in its name if it is a commit that runs on one."""
        compiler = self.compiler(spec.compiler)
        version = compiler.recipe.libraries if compiler.recipe else None
        if spec.kind != "git" or version is None:
            return spec
        name = plain_name(spec.compiler)

        def commits_on(version: str) -> Commits:
            return self.commits(f"{name}+{version}")

        if version == NEAREST:
            version = nearest_that_works(spec.revision, self.commits(name), commits_on)
        return replace(spec, compiler=f"{name}+{choose_release(compiler, version).version}")

    def pair(self, first: str, second: str) -> tuple[Spec, Spec]:
        """Returns the two builds that a comparison names. Two commits get the same libraries.

        Those are the ones that either names, or else the ones that suit the `first`.
        """
        one, other = parse_single(first), parse_single(second)
        if one.kind != "git" or other.kind != "git":
            return self.expand([first])[0], self.expand([second])[0]
        named = {spec.compiler for spec in (one, other) if libraries_in(spec.compiler)}
        if len(named) > 1:
            raise UserError(f"{first} and {second} name other libraries. Give both the same.")
        (one,) = self.expand([str(replace(one, compiler=min(named, default=one.compiler)))])
        (other,) = self.expand([str(replace(other, compiler=one.compiler))])
        return one, other

    def _members(self, spec: Spec) -> list[Spec]:
        compiler = self.compiler(spec.compiler)
        if spec.kind != "git":
            if compiler.name not in self._config.compilers and libraries_in(compiler.name):
                raise UserError(
                    f"Only a commit runs on a release's libraries, and {spec} is none. Write "
                    f"{replace(spec, compiler=plain_name(spec.compiler))}."
                )
            if spec.until:
                return releases_between(compiler, spec.revision, spec.until)
            return [spec]
        repository = self.commits(spec.compiler).repository
        first = repository.resolve(spec.revision)
        commits = [first]
        if spec.until:
            last = repository.resolve(spec.until)
            if first != last and repository.is_ancestor(last, first):
                raise UserError(f"{spec} runs backwards. Put the older commit first.")
            commits += repository.path(first, last)[1:]
        return [Spec(spec.compiler, "git", commit) for commit in commits]

    def resolve(self, spec: Spec) -> ResolvedBuild:
        """Returns the build that `spec` names. A release is installed, but a commit is not built.

        A build that fails is returned with its problem. One that does not exist is an error.
        """
        if spec.kind == "git":
            spec = self.with_libraries(spec)
            return self.commits(spec.compiler).resolve(spec.revision)
        compiler = self.compiler(spec.compiler)
        source = BuildSource(compiler)
        id_if_broken = digest(
            "broken", str(spec), compiler.package, compiler.requires, compiler.written_env
        )
        build = Build(id=id_if_broken, label=str(spec), compiler=compiler.name, kind=spec.kind)
        try:
            installed = None
            if spec.kind == "release" and compiler.releases:
                installed, python = installed_release(compiler, spec.revision)
                compiler = replace(compiler, python=python)
                source = BuildSource(compiler)
                build = replace(build, label=str(replace(spec, revision=str(installed))))
            elif spec.kind == "release":
                release = choose_release(compiler, spec.revision)
                compiler = replace(compiler, python=release.python or compiler.python)
                source = ReleaseSource(compiler, release.pins)
                label = str(replace(spec, revision=release.version))
                build = replace(build, label=label, date=release.date)
                self._announce(build, source)
            info = examine(compiler, source.realize())
            if installed:
                held = info.packages.get(package_name(compiler.package), info.version)
                check_version(compiler, installed, held)
        except Untestable as error:
            return ResolvedBuild(build, compiler).broken(error)
        build = replace(
            build,
            id=info.build_id,
            version=info.version,
            python=info.python,
            platform=info.platform,
            packages=info.packages,
        )
        return UsableBuild(build, compiler, source, info)

    def _announce(self, release: Build, source: ReleaseSource) -> None:
        if release.date is None:
            self._say(
                f"The package index gives no date for {release.label}, so zoowatch installs it "
                "with today's dependencies."
            )
        if not source.is_installed:
            self._say(f"Installing {release.label}, in an environment of its own.")

"""Turns SPECs into builds: it expands ranges, installs releases and describes commits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.examine import examine
from zoowatch.runners.builds.nearest_release import nearest_that_works
from zoowatch.runners.builds.packages import ranges, uv
from zoowatch.runners.builds.packages.installed_releases import check_version, installed_release
from zoowatch.runners.builds.packages.pins import package_name
from zoowatch.runners.builds.packages.releases import choose_release
from zoowatch.runners.builds.packages.sizes import download_of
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
from zoowatch.zoo.support.words import listing


class Catalog:
    def __init__(self, config: Config, say: Callable[[str], None], retry: bool = False) -> None:
        """With `retry`, every commit is built anew, even one that is remembered not to build."""
        self._config = config
        self._say = cache(say)  # A search resolves a release more than once.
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

        Those are the ones that either names, or else the ones that suit the `first`. In the same
        way, two releases get the flavour that either names.
        """
        one, other = parse_single(first), parse_single(second)
        if one.kind == other.kind == "release":
            compiler = self.compiler(one.compiler)
            older, newer = ranges.in_one_flavour(compiler, one.revision, other.revision)
            one, other = replace(one, revision=older), replace(other, revision=newer)
        if one.kind != "git" or other.kind != "git":
            return self.expand([str(one)])[0], self.expand([str(other)])[0]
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
                return self._releases(spec, spec.until)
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

    def _releases(self, first: Spec, last: str) -> list[Spec]:
        """Returns the releases from `first` to `last` that can be installed."""
        compiler = self.compiler(first.compiler)
        ends = ranges.in_one_flavour(compiler, first.revision, last)
        low, high = (ranges.spelt_in_full(compiler, end) for end in ends)
        specs, left_out = [], []
        for spec, fits in self.releases_between(first.compiler, low, high).items():
            if fits:
                specs.append(spec)
            else:
                left_out.append(str(spec))
        if left_out:
            self._say(
                "Left out of the range, for want of a build for this Python, platform and "
                f"flavour: {listing(left_out, 20)}."
            )
        return specs

    def releases_between(self, name: str, first: str, last: str) -> dict[Spec, bool]:
        """Says of each release from `first` to `last`, oldest first, if it has a build for us.

        The ends are spelt in full, as in a build's label.
        """
        fits, yanked = {}, []
        for member in ranges.releases_between(self.compiler(name), first, last):
            spec = Spec(name, "release", member.version)
            fits[spec] = member.fits
            if member.is_yanked:
                yanked.append(str(spec))
        if yanked:
            self._say(f"Yanked from the index, and tested all the same: {listing(yanked, 20)}.")
        return fits

    def unfit(self, spec: Spec) -> ResolvedBuild:
        """Returns a broken build for the release `spec`, which has no build for us."""
        why = Untestable(f"There is no build of {spec} for this Python, platform and flavour.")
        return ResolvedBuild(self._unexamined(spec), self.compiler(spec.compiler)).broken(why)

    def _unexamined(self, spec: Spec) -> Build:
        """Returns the record of `spec` with the id that it keeps if it proves broken."""
        compiler = self.compiler(spec.compiler)
        key = digest("broken", str(spec), compiler.package, compiler.requires, compiler.written_env)
        return Build(id=key, label=str(spec), compiler=compiler.name, kind=spec.kind)

    def resolve(self, spec: Spec) -> ResolvedBuild:
        """Returns the build that `spec` names. A release is installed, but a commit is not built.

        A build that fails is returned with its problem. One that does not exist is an error.
        """
        if spec.kind == "git":
            spec = self.with_libraries(spec)
            return self.commits(spec.compiler).resolve(spec.revision)
        compiler = self.compiler(spec.compiler)
        source = BuildSource(compiler)
        build = self._unexamined(spec)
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
            download = download_of(source.pins, uv.find_python(source.compiler.python))
            self._say(f"Installing {release.label}, in an environment of its own. {download}")

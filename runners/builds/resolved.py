"""What a SPEC resolves to: a build that is planned, usable or broken."""

from dataclasses import dataclass, field, replace

from zoowatch.runners.builds.examine import BuildInfo
from zoowatch.runners.builds.native.shared_builds import NativeBuilds
from zoowatch.runners.builds.sources import BuildSource, CommitSource
from zoowatch.runners.compilers.compiler import Compiler
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.hashing import digest

TRIAL = "trial"  # the kind of a build that only steers a search, and is never stored


@dataclass(frozen=True)
class ResolvedBuild:
    build: Build
    compiler: Compiler

    @property
    def commit_source(self) -> CommitSource | None:
        source = getattr(self, "source", None)
        return source if isinstance(source, CommitSource) else None

    def broken(self, error: Untestable) -> "BrokenBuild":
        build = replace(self.build, problem=error.message, log=error.log or None)
        return BrokenBuild(build, self.compiler)


class BrokenBuild(ResolvedBuild):
    """Its `build.problem` says why it cannot be used."""


@dataclass(frozen=True)
class PlannedBuild(ResolvedBuild):
    """A commit, which is not built until it has a job to run."""

    source: CommitSource
    # Finds its native build, which may have been made since. None: there is nothing to build.
    natives: NativeBuilds | None = field(default=None, compare=False)

    @property
    def commit(self) -> str:
        return self.source.parts[0].source.commit

    @property
    def load_key(self) -> str:
        """The key under which a failure to load is remembered. That may be the adapter's fault."""
        return digest(self.build.id, self.compiler.adapter.id)

    @property
    def unbuilt(self) -> str | None:
        """The native state that it still needs."""
        return self.natives.unbuilt(self.commit) if self.natives else None

    def anew(self) -> "PlannedBuild":
        """Returns it with a native build and wheels that this command has made, or is to make.

        Nobody can see every change of a toolchain, so an earlier command's may differ.
        """
        if self.natives:
            self.natives.build_anew(self.commit)
        folders = [package.anew() for package in self.source.folders]
        return replace(self, source=replace(self.source, folders=folders)).as_of_now()

    def as_of_now(self) -> "PlannedBuild":
        """Returns it with a native build that serves it by now, or else with its own."""
        if not self.natives:
            return self
        name = self.natives.built_for(self.commit) or self.natives.own_name(self.commit)
        return replace(self, source=replace(self.source, outputs=self.natives.outputs(name)))


@dataclass(frozen=True)
class UsableBuild(ResolvedBuild):
    source: BuildSource
    info: BuildInfo

    @property
    def pass_rules(self) -> PassRules:
        manifest = self.compiler.adapter.manifest
        return PassRules(
            self.info.usual_faults, manifest.inference_passes, manifest.container_passes
        )


def usable(resolved: ResolvedBuild) -> UsableBuild:
    """Returns `resolved`, which has been prepared, or raises Untestable if it is broken."""
    if not isinstance(resolved, UsableBuild):
        build = resolved.build
        raise Untestable(f"{build.label} is broken. {build.problem}", build.log or "")
    return resolved

"""What a SPEC resolves to: a build that is planned, usable or broken."""

from dataclasses import dataclass, replace

from runners.builds.examine import BuildInfo
from runners.builds.sources import BuildSource, CommitSource
from runners.compilers.compiler import Compiler
from runners.host.pass_log import PassRules
from zoo.builds import Build
from zoo.errors import Untestable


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
    """For a build that has been prepared."""
    if not isinstance(resolved, UsableBuild):
        build = resolved.build
        raise Untestable(f"{build.label} is broken. {build.problem}", build.log or "")
    return resolved

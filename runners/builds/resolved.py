"""A build, and how to start it."""

from dataclasses import dataclass, replace

from runners.builds.examine import BuildInfo
from runners.builds.sources import BuildSource
from runners.compilers.compiler import Compiler
from zoo.builds import Build
from zoo.errors import Untestable


@dataclass(frozen=True)
class ResolvedBuild:
    build: Build
    compiler: Compiler
    source: BuildSource | None = None  # None for a broken build
    info: BuildInfo | None = None  # None for a commit, until it has a job to run

    def broken(self, error: Untestable) -> "ResolvedBuild":
        return ResolvedBuild(
            replace(self.build, problem=error.message, log=error.log or None), self.compiler
        )

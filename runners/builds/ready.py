"""A build, and how to start it."""

from dataclasses import dataclass, replace

from runners.builds.compilers import Compiler
from runners.builds.examine import Findings
from runners.builds.sites import Site
from zoo.builds import Build
from zoo.errors import Untestable


@dataclass(frozen=True)
class Ready:
    build: Build
    compiler: Compiler
    site: Site | None = None  # None for a broken build
    findings: Findings | None = None  # None for a commit, until it has a job to run

    def broken(self, error: Untestable) -> "Ready":
        return Ready(
            replace(self.build, problem=error.message, log=error.log or None), self.compiler
        )

"""What a command complains of at its end, where it is seen."""

from collections.abc import Iterable

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.documents import Problem
from zoowatch.zoo.support.errors import Untestable


def problems_with(
    selection: Selection, builds: Iterable[ResolvedBuild] = (), timing: Iterable[Untestable] = ()
) -> list[Problem]:
    """List the broken `builds`, the failures of `selection` and `timing`, and the mistakes."""
    problems = []
    given_logs = set()  # Commits that share a failed build share its log, which is given once.
    for resolved in builds:
        build = resolved.build
        if build.problem:
            text = f"{abbreviate(build.label)} is broken. {build.problem}"
            problems.append(Problem(text, None if build.log in given_logs else build.log))
            given_logs.add(build.log)
    for failure in [*selection.failures, *timing]:
        problems.append(Problem(failure.message, failure.log))
    for mistake in selection.mistakes:
        problems.append(Problem(mistake))
    return problems

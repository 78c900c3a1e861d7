"""What a command complains of at its end, where it is seen."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.analysis.verdicts.rules import lacks_pass
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.documents import Problem
from zoowatch.zoo.support.errors import Untestable
from zoowatch_probe.facts import Cause


def misspelt_passes(results: Sequence[Result]) -> list[str]:
    """Describe each pipeline that names a pass which no build of `results` has, or can call."""
    builds = {result.build for result in results}
    lacking = defaultdict(set)
    for result in results:
        if lacks_pass(result) or result.cause == Cause.UNCALLABLE_PASS:
            text = (result.message or "").split(": ", 1)[-1]
            lacking[f"Pipeline {result.pipeline} ran on no build: {text}"].add(result.build)
    return [mistake for mistake, where in lacking.items() if where == builds]


def unfitting_data(results: Sequence[Result]) -> list[str]:
    """Describe, once each, the models of `results` whose own data does not fit them."""
    mistakes = []
    for result in results:
        if result.cause == Cause.UNFITTING_DATA:
            mistakes.append(f"{result.model} was not run. {result.message}")
    return list(dict.fromkeys(mistakes))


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

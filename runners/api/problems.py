"""What a command complains of at its end, where it is seen."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.documents import Problem
from zoowatch.zoo.support.errors import Untestable
from zoowatch_probe.facts import Cause


def misspelt_passes(results: Sequence[Result]) -> list[str]:
    """The pipelines that name a pass which none of the builds has, or can call."""
    builds, lacking = {result.build for result in results}, defaultdict(set)
    for result in results:
        if result.cause in (Cause.NO_SUCH_PASS, Cause.UNCALLABLE_PASS):
            text = (result.message or "").split(": ", 1)[-1]
            lacking[f"Pipeline {result.pipeline} ran on no build: {text}"].add(result.build)
    return [mistake for mistake, where in lacking.items() if where == builds]


def unfitting_data(results: Sequence[Result]) -> list[str]:
    unfed = (each for each in results if each.cause == Cause.UNFITTING_DATA)
    return list(dict.fromkeys(f"{each.model} was not run. {each.message}" for each in unfed))


def problems_with(
    selection: Selection, builds: Iterable[ResolvedBuild] = (), timing: Iterable[Untestable] = ()
) -> list[Problem]:
    """Commits that share a failed build share its log, which is given once."""
    problems, logs = [], set()
    for build in (each.build for each in builds if each.build.problem):
        text = f"{abbreviate(build.label)} is broken. {build.problem}"
        problems.append(Problem(text, None if build.log in logs else build.log))
        logs.add(build.log)
    problems += [Problem(each.message, each.log) for each in (*selection.failures, *timing)]
    return problems + list(map(Problem, selection.mistakes))

"""Which of two builds' results are of the same job: by what a job is, not by its names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from zoowatch.zoo.analysis.verdicts.rules import is_tested
from zoowatch.zoo.records.results import Result


@dataclass
class Pairing:
    pairs: list[tuple[Result, Result]] = field(default_factory=list)
    only_old: list[Result] = field(default_factory=list)
    only_new: list[Result] = field(default_factory=list)


def latest(results: Iterable[Result]) -> list[Result]:
    """For each model, build, pipeline and target, the job that was planned last."""
    ordered = sorted(results, key=lambda result: result.planned_at)
    return list({(result.case, result.build): result for result in ordered}.values())


def pair_up(old: Sequence[Result], new: Sequence[Result]) -> Pairing:
    """A name stands for its latest job, so an edited model does not pair with its past."""
    by_identity = defaultdict(list)
    for result in old:
        by_identity[result.identity].append(result)
    current = latest(new)
    in_the_zoo = {result.identity for result in current if not result.removed}
    current = [each for each in current if not each.removed or each.identity not in in_the_zoo]

    found = Pairing()
    for result in sorted(current, key=lambda each: each.case):
        if candidates := by_identity.get(result.identity):
            found.pairs.append((_closest(candidates, result), result))
        else:
            found.only_new.append(result)
    paired = {result.identity for _, result in found.pairs}
    paired_at = {result.case: result.planned_at for _, result in found.pairs}
    for result in latest(old):
        if result.identity not in paired and paired_at.get(result.case, -1) < result.planned_at:
            found.only_old.append(result)
    return found


def _closest(candidates: list[Result], result: Result) -> Result:
    def likeness(each: Result) -> tuple[bool, bool, bool, int]:
        return (
            is_tested(each),
            each.pairing == result.pairing,
            each.case == result.case,
            each.planned_at,
        )

    return max(candidates, key=likeness)

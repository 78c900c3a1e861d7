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
    """Keep, for each model, build, pipeline and target in `results`, the job planned last."""
    by_names = {}
    for result in sorted(results, key=lambda result: result.arrival):
        by_names[result.case, result.build] = result
    return list(by_names.values())


def pair_up(old: Sequence[Result], new: Sequence[Result]) -> Pairing:
    """Pair each of the `new` results with the one of `old` that is of the same job.

    A name stands for its latest job, so an edited model does not pair with its past.
    """
    old_by_identity = defaultdict(list)
    for result in old:
        old_by_identity[result.identity].append(result)

    pairing = Pairing()
    paired_identities = set()
    paired_at = {}  # by case, when its paired job was planned
    for result in sorted(_without_former_names(latest(new)), key=lambda result: result.case):
        if candidates := old_by_identity.get(result.identity):
            pairing.pairs.append((_closest(candidates, result), result))
            paired_identities.add(result.identity)
            paired_at[result.case] = result.arrival
        else:
            pairing.only_new.append(result)
    for result in latest(old):
        is_superseded = paired_at.get(result.case, -1) >= result.arrival
        if result.identity not in paired_identities and not is_superseded:
            pairing.only_old.append(result)
    return pairing


def _without_former_names(results: list[Result]) -> list[Result]:
    """Drop those of `results` whose name has left the zoo, while their job stays under another."""
    in_the_zoo = {result.identity for result in results if not result.removed}
    return [result for result in results if not result.removed or result.identity not in in_the_zoo]


def _closest(candidates: list[Result], result: Result) -> Result:
    """Choose from `candidates`, which are all of `result`'s job, the best one to compare with."""

    def likeness(candidate: Result) -> tuple[bool, bool, bool, int]:
        return (
            is_tested(candidate),
            candidate.pairing == result.pairing,
            candidate.case == result.case,
            candidate.arrival,
        )

    return max(candidates, key=likeness)

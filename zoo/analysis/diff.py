"""What changed between two builds, grouped by signature."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from zoo.analysis.changes import Change, Direction, changes_between
from zoo.analysis.latency.slowdowns import timing_changes
from zoo.analysis.signatures import Signature
from zoo.outcomes import RANK, Outcome
from zoo.results import Result
from zoo.timings import Timing
from zoo.words import count, place


@dataclass(frozen=True)
class Group:
    """Changes with one signature. The first stands for all."""

    changes: list[Change]
    excuse: str | None = None

    @property
    def first(self) -> Change:
        """Of the jobs with a wrong answer, only some have had their pass found."""
        return next((each for each in self.changes if each.pass_name), self.changes[0])

    @property
    def models(self) -> list[str]:
        return sorted({change.new.model for change in self.changes})

    @property
    def failing(self) -> list[Result]:
        return [each.old if each.direction == "fix" else each.new for each in self.changes]

    @property
    def title(self) -> str:
        """Such as "mismatch at compare (2 models; composite; pass → mismatch)"."""
        first = self.first
        where = place(first.pass_name, first.signature.stage)
        pipelines = {change.new.pipeline for change in self.changes}
        facts = [count(len(self.models), "model"), ", ".join(sorted(pipelines))]
        if first.old.outcome != first.new.outcome and first.kind in list(Outcome):
            facts.append(
                ", ".join(sorted({f"{c.old.outcome} → {c.new.outcome}" for c in self.changes}))
            )
        return f"{first.kind}{where} ({'; '.join(facts)})"


@dataclass
class Diff:
    paired: int = 0
    still_failing: int = 0  # pairs with one failing outcome, which could hide a regression
    regressions: list[Group] = field(default_factory=list)
    known: list[Group] = field(default_factory=list)  # regressions that the config excuses
    fixes: list[Group] = field(default_factory=list)
    changed: list[Group] = field(default_factory=list)
    flaky: list[Result] = field(default_factory=list)
    untested: list[Result] = field(default_factory=list)
    unpaired: list[Result] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        """Whether "no regressions" would be a verdict."""
        return self.paired > 0 and not self.untested


def latest(results: Iterable[Result]) -> list[Result]:
    """For each model, build, pipeline and target, the job that was planned last."""
    ordered = sorted(results, key=lambda result: result.planned_at)
    return list({(result.case, result.build): result for result in ordered}.values())


def pair_up(
    old: list[Result], new: list[Result]
) -> tuple[list[tuple[Result, Result]], list[Result]]:
    """The pairs that differ only in build, and the rest.

    A name stands for its latest job on either build: an edited model does not pair with its past.
    """
    newest = {r.case: r.pairing for r in sorted([*old, *new], key=lambda r: r.planned_at)}
    before, after = (
        {r.case: r for r in side if r.pairing == newest[r.case]} for side in (old, new)
    )
    paired = before.keys() & after.keys()
    rest = [result for result in [*latest(old), *latest(new)] if result.case not in paired]
    return [(before[case], after[case]) for case in sorted(paired)], rest


def diff_results(
    old: list[Result],
    new: list[Result],
    timings: Sequence[Timing] = (),
    excuse: Callable[[Change], str | None] = lambda change: None,
) -> Diff:
    """`excuse` names the known failure that covers a change."""
    pairs, unpaired = pair_up(old, new)
    changes = [change for pair in pairs for change in changes_between(*pair)]
    changes += timing_changes(
        timings, [p for p in pairs if p[0].outcome == p[1].outcome == Outcome.PASS]
    )
    grouped: dict[tuple[Direction, Signature, str | None], list[Change]] = defaultdict(list)
    for change in changes:
        known = excuse(change) if change.direction == "regression" else None
        grouped[change.direction, change.signature, known].append(change)

    def groups(direction: Direction, excused: bool = False) -> list[Group]:
        found = [
            Group(each, key[2])
            for key, each in grouped.items()
            if (key[0], bool(key[2])) == (direction, excused)
        ]
        return sorted(found, key=_worst_first)

    compared = [result for pair in pairs for result in pair]
    return Diff(
        paired=len(pairs),
        still_failing=sum(a.outcome == b.outcome and RANK.get(a.outcome, 0) > 0 for a, b in pairs),
        regressions=groups("regression"),
        known=groups("regression", excused=True),
        fixes=groups("fix"),
        changed=groups("changed"),
        flaky=[result for result in compared if result.outcome == Outcome.FLAKY],
        # An unpaired one too: a model that could not be fetched has no content to pair by.
        untested=[r for r in [*compared, *unpaired] if r.outcome == Outcome.UNTESTED],
        unpaired=unpaired,
    )


def severity(kind: str) -> int:
    ranks: dict[str, int] = {outcome.value: rank for outcome, rank in RANK.items()}
    return ranks.get(kind, 0)


def _worst_first(group: Group) -> tuple[int, int]:
    return -severity(group.first.kind), -len(group.changes)

"""What changed between two builds, grouped by signature."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from zoowatch.zoo.analysis.gravity import gravity
from zoowatch.zoo.analysis.latency.slowdowns import timing_changes
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.analysis.verdicts.operators import split_by_operator, with_operators
from zoowatch.zoo.analysis.verdicts.pairing import Pairing, latest, pair_up
from zoowatch.zoo.analysis.verdicts.printed import printed_changes
from zoowatch.zoo.analysis.verdicts.rules import Change, Direction, Verdict
from zoowatch.zoo.analysis.verdicts.signatures import Signature
from zoowatch.zoo.records.outcomes import RANK, Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.timings import Timing
from zoowatch.zoo.support.words import count, place

_NOT_RUN_HERE = "It has a result on the old build, and was not run on the new one."
_REDEFINED = (
    "Its model, pipeline, tolerance or adapter was not the same on the two builds. Run it on both."
)


@dataclass(frozen=True)
class Group:
    """Changes with one signature, from the smallest model up. The first stands for all."""

    changes: list[Change]
    excuse: str | None = None
    operators: tuple[str, ...] = ()  # that set these wrong answers apart from others

    @property
    def first(self) -> Change:
        """Of the jobs with a wrong answer, only some have had their pass found."""
        return next((each for each in self.changes if each.pass_name), self.changes[0])

    @property
    def models(self) -> list[str]:
        return sorted(self.models_by_size)

    @property
    def models_by_size(self) -> list[str]:
        return list(dict.fromkeys(change.new.model for change in self.changes))

    @property
    def failing(self) -> list[Result]:
        return [each.failure.result for each in self.changes]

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
        if first.kind == PRECISION and len(self.changes) > 1:
            facts.append(f"up to {max(r.drift or 0 for r in self.failing):,.0f}× rounding")
        if first.is_uncovered:
            facts.append("an earlier failure hid it on the old build")
        return f"{first.kind}{where}{with_operators(self.operators)} ({'; '.join(facts)})"


@dataclass
class Diff:
    pairs: list[tuple[Result, Result]] = field(default_factory=list)
    checked: int = 0  # the pairs that are evidence
    still_failing: int = 0  # pairs with one failing outcome, which could hide a regression
    regressions: list[Group] = field(default_factory=list)
    known: list[Group] = field(default_factory=list)  # regressions that are excused
    fixes: list[Group] = field(default_factory=list)
    changed: list[Group] = field(default_factory=list)
    flaky: list[Result] = field(default_factory=list)
    untested: list[Result] = field(default_factory=list)  # without a verdict; the message says why
    unpaired: list[Result] = field(default_factory=list)
    removed: list[Result] = field(default_factory=list)  # taken out of the zoo
    passing: list[Result] = field(default_factory=list)  # on the new build, of the pairs

    @property
    def paired(self) -> int:
        return len(self.pairs)

    @property
    def verdict(self) -> Verdict:
        return rules.verdict_of(len(self.regressions), len(self.untested), self.checked)

    @property
    def why_no_verdict(self) -> str | None:
        """Why "no regression" would mean nothing here."""
        if self.untested:
            return f"{count(len({each.case for each in self.untested}), 'job')} untested"
        if not self.paired:
            return "the builds have no job in common"
        return None if self.checked else "no job passes on either build, so nothing was checked"

    @property
    def depth(self) -> dict[str, int]:
        """How many of the jobs that pass showed less than a pass usually does."""
        return {
            "only_compiled": sum(each.goal in ("transform", "codegen") for each in self.passing),
            "not_compared": sum(map(rules.ran_unchecked, self.passing)),
            "shapes_frozen": sum(each.frozen for each in self.passing),
        }

    @property
    def caveat(self) -> str | None:
        """Such as "Of 28 jobs that pass, 3 were only compiled"."""
        words = {
            "only_compiled": "only compiled",
            "not_compared": "run without a check of the values",
            "shapes_frozen": "with dynamic shapes frozen",
        }
        parts = [f"{jobs:,} {words[name]}" for name, jobs in self.depth.items() if jobs]
        return (
            f"Of {count(len(self.passing), 'passing job')}: {', '.join(parts)}." if parts else None
        )


def diff_results(
    old: Sequence[Result],
    new: Sequence[Result],
    timings: Sequence[Timing] = (),
    excuse: Callable[[Change], str | None] = lambda change: None,
    doubts: Mapping[Case, str] | None = None,
) -> Diff:
    """`excuse` names the known failure that covers a change.

    `doubts` has the jobs that the caller knows to have no verdict, each with the reason.
    """
    pairing, diff = pair_up(old, new), Diff()
    pairs = []
    for before, after in pairing.pairs:
        if after.removed and not (rules.is_tested(before) and rules.is_tested(after)):
            diff.removed.append(after)
            continue
        pairs.append((before, after))
        if gap := rules.gap_in(before, after):
            diff.untested.append(replace(gap[0], message=gap[1]))
    new_build = new[0].build if new else ""
    _account_for_unpaired(pairing, diff, new_build)
    listed, on_new = {each.case for each in diff.untested}, {r.case: r for r in latest(new)}
    for (model, pipeline, target), why in (doubts or {}).items():
        unplanned = Result(model, new_build, pipeline, target, Outcome.UNTESTED)
        if unplanned.case not in listed:
            diff.untested.append(replace(on_new.get(unplanned.case, unplanned), message=why))

    changes = [change for pair in pairs for change in rules.changes_between(*pair)]
    changes += [change for pair in pairs for change in printed_changes(*pair)]
    changes += timing_changes(
        timings, [p for p in pairs if p[0].outcome == p[1].outcome == Outcome.PASS]
    )
    for group in group_changes(changes, excuse):
        sorts = {"regression": diff.regressions, "fix": diff.fixes, "changed": diff.changed}
        (diff.known if group.excuse else sorts[group.first.direction]).append(group)
    diff.pairs = pairs
    diff.checked = sum(rules.is_evidence(*pair) for pair in pairs)
    diff.still_failing = sum(
        a.outcome == b.outcome and RANK.get(a.outcome, 0) > 0 for a, b in pairs
    )
    diff.flaky = [result for pair in pairs for result in pair if result.outcome == Outcome.FLAKY]
    diff.passing = [after for _, after in pairs if after.outcome == Outcome.PASS]
    return diff


def _account_for_unpaired(pairing: Pairing, diff: Diff, new_build: str) -> None:
    on_new = {each.case: each for each in [*pairing.only_new, *(n for _, n in pairing.pairs)]}
    for result in [*pairing.only_old, *pairing.only_new]:
        if result.removed:
            diff.removed.append(result)
            continue
        diff.unpaired.append(result)
        namesake = on_new.get(result.case)
        if not rules.is_tested(result):
            diff.untested.append(result)
        elif namesake is None and rules.has_verdict(result):
            names = result.model, new_build, result.pipeline, result.target
            diff.untested.append(Result(*names, Outcome.UNTESTED, message=_NOT_RUN_HERE))
        elif namesake and namesake is not result and rules.is_tested(namesake):
            is_newer = namesake.planned_at >= result.planned_at
            if rules.has_verdict(result) and not (is_newer and namesake.outcome == Outcome.PASS):
                diff.untested.append(replace(namesake, message=_REDEFINED))


def group_changes(
    changes: Iterable[Change], excuse: Callable[[Change], str | None] = lambda change: None
) -> list[Group]:
    """By direction and signature, the worst first."""
    grouped: dict[tuple[Direction, Signature, str | None], list[Change]] = defaultdict(list)
    for change in changes:
        known = excuse(change) if change.direction == "regression" else None
        grouped[change.direction, change.signature, known].append(change)
    groups = [
        Group(part, known, operators)
        for (_, signature, known), alike in grouped.items()
        for operators, part in split_by_operator(signature, alike, lambda c: c.new).items()
    ]
    return sorted(groups, key=_worst_first)


def _worst_first(group: Group) -> tuple[int, int]:
    return -gravity(group.first.kind), -len(group.changes)

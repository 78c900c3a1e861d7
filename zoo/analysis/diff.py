"""Judges each job on two builds: what changed, and what has no verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from zoowatch.zoo.analysis.latency.slowdowns import timing_changes
from zoowatch.zoo.analysis.verdicts import old_results, rules
from zoowatch.zoo.analysis.verdicts.changes import Change, Direction
from zoowatch.zoo.analysis.verdicts.gpu_code import is_uncompiled
from zoowatch.zoo.analysis.verdicts.pairing import Pairing, latest, pair_up
from zoowatch.zoo.analysis.verdicts.printed import printed_changes
from zoowatch.zoo.analysis.verdicts.rules import Verdict
from zoowatch.zoo.records.outcomes import RANK, Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.timings import Timing
from zoowatch.zoo.support.words import count
from zoowatch_probe.facts import Stage

_NOT_RUN_HERE = "It has a result on the old build, and was not run on the new one."
_NOT_RUN_THERE = "It has no result on the old build, so it may be a regression. Run it on both."
_REDEFINED = (
    "Its model, pipeline, tolerance or adapter was not the same on the two builds. Run it on both."
)
_DEPTH_WORDS = {
    "only_compiled": "only compiled",
    "gpu_code_not_compiled": "with GPU code that no vendor's tool compiled",
    "not_compared": "run without a check of the values",
    "shapes_frozen": "with dynamic shapes frozen",
}


@dataclass
class Diff:
    """The judgement of single jobs. It groups nothing, and knows of no excuse."""

    pairs: list[tuple[Result, Result]] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    checked: int = 0  # the pairs that are evidence
    still_failing: int = 0  # pairs with one failing outcome, which could hide a regression
    flaky: list[Result] = field(default_factory=list)
    untested: list[Result] = field(default_factory=list)  # without a verdict; the message says why
    unpaired: list[Result] = field(default_factory=list)
    removed: list[Result] = field(default_factory=list)  # taken out of the zoo
    passing: list[Result] = field(default_factory=list)  # on the new build, of the pairs
    targets: set[str] = field(default_factory=set)  # of all its jobs
    native_gap: str | None = None  # which native code neither build has run, in a sentence

    @property
    def paired(self) -> int:
        return len(self.pairs)

    @cached_property
    def tested(self) -> list[tuple[Result, Result]]:
        """The pairs that have run on both builds."""
        return [pair for pair in self.pairs if rules.are_tested(*pair)]

    @property
    def unfed(self) -> list[Result]:
        """The new build's jobs that were compiled, and that we could not feed."""
        return [new for new in self.skipped if new.stage == Stage.RUN]

    @property
    def unreached(self) -> list[Result]:
        """Those that the compiler would have read, had we been able to convert or feed them."""
        return [new for new in self.skipped if new.stage == Stage.VALIDATE and not new.cause]

    @property
    def skipped(self) -> list[Result]:
        """The new build's jobs, of the pairs, that did not apply to it."""
        return [new for _, new in self.pairs if new.outcome == Outcome.SKIPPED]

    def changes_towards(self, direction: Direction) -> list[Change]:
        return [change for change in self.changes if change.direction == direction]

    def verdict(self, excused: int = 0) -> Verdict:
        """Give the verdict, where `excused` of the changes for the worse do not count."""
        worse = len(self.changes_towards("regression")) - excused
        return rules.verdict_of(worse, len(self.untested) + bool(self.native_gap), self.checked)

    @property
    def why_no_verdict(self) -> str | None:
        """Why "no regression" would mean nothing here."""
        if self.untested:
            cases = {result.case for result in self.untested}
            return f"{count(len(cases), 'job')} untested"
        if self.native_gap:
            return "native code was not tested"
        if not self.paired:
            return "the builds have no job in common"
        if not self.checked:
            return "no job passes on either build, so nothing was checked"
        return None

    @property
    def depth(self) -> dict[str, int]:
        """How many of the jobs that pass showed less than a pass usually does."""
        tally = dict.fromkeys(_DEPTH_WORDS, 0)
        for result in self.passing:
            tally["only_compiled"] += result.goal in ("transform", "codegen")
            tally["gpu_code_not_compiled"] += is_uncompiled(result)
            tally["not_compared"] += rules.ran_unchecked(result)
            tally["shapes_frozen"] += result.frozen
        return tally

    @property
    def caveat(self) -> str | None:
        """A sentence such as "Of 28 passing jobs: 3 only compiled.", if there is cause for one."""
        parts = {
            name: f"{jobs:,} {_DEPTH_WORDS[name]}" for name, jobs in self.depth.items() if jobs
        }
        if not parts:
            return None
        if uncompiled := {result.target for result in self.passing if is_uncompiled(result)}:
            parts["gpu_code_not_compiled"] += f" ({', '.join(sorted(uncompiled))})"
        return f"Of {count(len(self.passing), 'passing job')}: {', '.join(parts.values())}."


def diff_results(
    old: Sequence[Result],
    new: Sequence[Result],
    timings: Sequence[Timing] = (),
    doubts: Mapping[Case, str] | None = None,
) -> Diff:
    """Judge the results of a `new` build against those of an `old` one.

    `timings` were measured between the two. `doubts` has the jobs that the caller knows to have no
    verdict, each with the reason.
    """
    pairing = pair_up(old, new)
    diff = Diff(targets={result.target for result in [*old, *new]})
    for before, after in pairing.pairs:
        if after.removed and not rules.are_tested(before, after):
            diff.removed.append(after)
        else:
            _judge_pair(before, after, diff)
    passing_on_both = []
    for before, after in diff.pairs:
        if before.outcome == after.outcome == Outcome.PASS:
            passing_on_both.append((before, after))
    diff.changes += timing_changes(timings, passing_on_both)

    new_build = new[0].build if new else ""
    _account_for_unpaired(pairing, diff, new_build)
    already_listed = {result.case for result in diff.untested}
    on_new = {result.case: result for result in latest(new)}
    for case, why in (doubts or {}).items():
        if case not in already_listed:
            result = on_new.get(case) or _never_planned(case, new_build)
            diff.untested.append(replace(result, message=why))
    return diff


def _judge_pair(before: Result, after: Result, diff: Diff) -> None:
    diff.pairs.append((before, after))
    if gap := rules.gap_in(before, after):
        result, why = gap
        diff.untested.append(replace(result, message=why))
    elif too_old := old_results.why_too_old(before, after):
        diff.untested.append(replace(after, message=too_old))
    if not old_results.lie_across_a_change(before, after):
        diff.changes += rules.changes_between(before, after)
        diff.changes += printed_changes(before, after)
    diff.checked += rules.is_evidence(before, after)
    if before.outcome == after.outcome and RANK.get(before.outcome, 0) > 0:
        diff.still_failing += 1
    diff.flaky += [result for result in (before, after) if result.outcome == Outcome.FLAKY]
    if after.outcome == Outcome.PASS:
        diff.passing.append(after)


def _account_for_unpaired(pairing: Pairing, diff: Diff, new_build: str) -> None:
    """List the jobs that only one build has. Each that could hide a regression is a gap."""
    on_new = {result.case: result for result in pairing.only_new}
    on_new |= {after.case: after for _, after in pairing.pairs}
    for result in [*pairing.only_old, *pairing.only_new]:
        if result.removed:
            diff.removed.append(result)
            continue
        diff.unpaired.append(result)
        if not rules.is_tested(result):
            diff.untested.append(result)
            continue
        if not rules.has_verdict(result):
            continue
        namesake = on_new.get(result.case)
        if namesake is None:
            missing = _never_planned(result.case, new_build)
            diff.untested.append(replace(missing, message=_NOT_RUN_HERE))
        elif namesake is not result and rules.is_tested(namesake):
            is_newer = namesake.arrival >= result.arrival
            if not (is_newer and namesake.outcome == Outcome.PASS):
                diff.untested.append(replace(namesake, message=_REDEFINED))

    already_listed = {result.case for result in diff.untested}
    for result in pairing.only_new:
        if not (result.removed or rules.is_sound(result) or result.case in already_listed):
            diff.untested.append(replace(result, message=_NOT_RUN_THERE))


def _never_planned(case: Case, build: str) -> Result:
    model, pipeline, target = case
    return Result(model, build, pipeline, target, Outcome.UNTESTED)

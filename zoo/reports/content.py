"""What a report says, whatever its form."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.verdicts.rules import Verdict, verdict_of
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.entries import Entry, entry_in
from zoowatch.zoo.support.words import count, first_line


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    regressions: list[Entry]
    fixes: list[Entry]
    older: list[Entry]  # still open, from before the old build
    known: list[Entry]  # excused; their `triage` says by what
    is_first_round: bool = False  # It only records.
    notes: Sequence[str] = ()
    wrong_answers: Sequence[Regression] = ()  # that stood when a watch began

    @property
    def untested(self) -> int:
        return len({result.case for result in self.comparison.diff.untested})

    @property
    def outcomes(self) -> dict[str, int]:
        """How many of the new build's jobs have each outcome."""
        counts = Counter(result.outcome for result in self.comparison.results)
        return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}

    @property
    def gaps(self) -> dict[str, list[str]]:
        """Each reason why jobs have no verdict, with their models."""
        return models_by_reason(self.comparison.diff.untested)

    @property
    def verdict(self) -> Verdict:
        gaps = self.untested + bool(self.comparison.new.problem or self.comparison.diff.native_gap)
        # That a reported regression still stands is a finding too, and fails no second round.
        checked = self.comparison.diff.checked + len(self.older) + len(self.known)
        return verdict_of(len(self.regressions), gaps, checked)

    @property
    def summary(self) -> str:
        new, diff = self.comparison.new, self.comparison.diff
        jobs = count(diff.paired, "job")
        if self.regressions:
            return count(len(self.regressions), "regression")
        if new.problem:
            return f"No verdict: {abbreviate(new.label)} {new.problem_in_short}"
        if self.verdict == "none":
            return f"No verdict: {diff.why_no_verdict}"
        if not diff.checked:
            return f"No new regression, and none of {jobs} passes"
        if self.comparison.old.label == new.label:
            first = "First round. " if self.is_first_round else ""
            return f"{first}Nothing new to compare; {jobs} on record"
        if self.older or self.known:
            return f"No new regression in {jobs}"
        return f"No regression in {jobs}"


def models_by_reason(results: Sequence[Result]) -> dict[str, list[str]]:
    models = defaultdict(set)
    for result in results:
        models[first_line(result.message, 400)].add(result.model)
    return {reason: sorted(names) for reason, names in models.items()}


def report_of(comparison: Comparison, *, with_the_past: bool = False) -> Report:
    """Report what `comparison` finds, and what broke and was fixed between its two builds.

    `with_the_past` also lists what began before the old build and is still open.
    """
    healed, older = _beyond_the_ends(comparison)
    fixes = {regression.id: regression for regression in comparison.fixes}
    for regression in healed:
        fixes.setdefault(regression.id, regression)
    if not with_the_past:
        older = []

    def entries(regressions: Sequence[Regression]) -> list[Entry]:
        return [entry_in(comparison, regression) for regression in regressions]

    excused = [regression for regression in older if regression.excuse]
    return Report(
        comparison,
        regressions=entries(comparison.regressions),
        fixes=entries(list(fixes.values())),
        older=entries([regression for regression in older if not regression.excuse]),
        known=entries(comparison.known + excused),
    )


def _beyond_the_ends(comparison: Comparison) -> tuple[list[Regression], list[Regression]]:
    """Return the regressions that came and went between the two builds, and those of both."""
    history, old, new = comparison.history, comparison.old, comparison.new
    if not history.is_ancestor(old.label, of=new.label):
        return [], []
    places = history.line_to(new.label).places
    cases = {result.case for result in comparison.results}
    healed, older = [], []
    for line, _ in history.stretches_to(new.label):
        for regression in history.regressions_on(line):
            if regression.onset is None or regression.onset.after.label not in places:
                continue
            members = [member for member in regression.members if member.case in cases]
            if places[regression.onset.after.label] <= places[old.label]:
                if any(member.is_open for member in members):
                    older.append(replace(regression, members=members))
                continue
            fixed = [
                member for member in members if member.fix and member.fix.after.label in places
            ]
            if fixed:
                healed.append(replace(regression, members=fixed))
    return healed, older

"""What a report says, whatever its form."""

import shlex
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from zoo.analysis.headlines import bisect_arguments, headline
from zoo.analysis.lines import Line
from zoo.analysis.regressions import Regression, Turn
from zoo.comparison import Comparison, Unconfirmed, compare
from zoo.history import History
from zoo.outcomes import Outcome
from zoo.specs import abbreviate
from zoo.words import count, first_line


@dataclass(frozen=True)
class Entry:
    regression: Regression
    hints: list[str]
    page: str | None  # on the dashboard
    has_bundle: bool  # in the store

    @property
    def title(self) -> str:
        return headline(self.regression)

    @property
    def links(self) -> list[str]:
        turns = [self.regression.onset, *self.regression.fixes]
        found = (turn.finding.link for turn in turns if turn and turn.finding)
        return [each for each in [*found, self.page] if each and each.startswith("http")]

    @property
    def command(self) -> str | None:
        onset = self.regression.onset
        is_open = onset and not onset.is_settled and self.regression.is_open
        words = bisect_arguments(self.regression, onset) if onset and is_open else None
        return (words and shlex.join(["zoowatch", *words])) or None

    def as_json(self) -> dict[str, Any]:
        regression, change = self.regression, self.regression.change
        return {
            "title": self.title,
            "kind": change.kind,
            "models": regression.models,
            "pass": change.pass_name,
            "message": change.message,
            "hints": self.hints,
            "culprit": regression.onset and _turn_json(regression.onset),
            "fixed_by": list(map(_turn_json, regression.fixes)),
            "known": regression.excuse,
            "command": self.command,
            "page": self.page,
            "has_bundle": self.has_bundle,
        }


def _turn_json(turn: Turn) -> dict[str, Any]:
    names = ("status", "candidates", "pr", "link", "subject", "author")
    about = {name: getattr(turn.finding, name, None) for name in names}
    return {"last_before": turn.span[0], "first_after": turn.span[1], **about}


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    regressions: list[Entry]
    fixes: list[Entry]
    older: list[Entry]  # still open, from before the old build
    known: list[tuple[Entry, str, str]]  # with its reason and its link

    @property
    def untested(self) -> int:
        return sum(each.outcome == Outcome.UNTESTED for each in self.comparison.results)

    @property
    def gaps(self) -> dict[str, list[str]]:
        """Why jobs are untested on either build, with their models."""
        models = defaultdict(set)
        for each in self.comparison.diff.untested:
            models[first_line(each.message, 400)].add(each.model)
        return {reason: sorted(names) for reason, names in models.items()}

    @property
    def verdict(self) -> Literal["regressions", "clean", "none"]:
        if self.regressions:
            return "regressions"
        return (
            "clean" if self.comparison.diff.complete and not self.comparison.new.problem else "none"
        )

    @property
    def summary(self) -> str:
        new, diff = self.comparison.new, self.comparison.diff
        if new.problem:
            return f"No verdict: {abbreviate(new.label)} does not build"
        if self.regressions:
            return count(len(self.regressions), "regression")
        if self.comparison.old.label == new.label and not diff.untested:
            return f"Nothing new to compare; {count(diff.paired, 'job')} on record"
        if not diff.paired:
            return "No verdict: the builds have no job in common"
        if diff.untested:
            return (
                f"No verdict: {count(len({each.case for each in diff.untested}), 'job')} untested"
            )
        return (
            f"No {'new ' * bool(self.older or self.known)}regression in {count(diff.paired, 'job')}"
        )

    def as_json(self) -> dict[str, Any]:
        comparison = self.comparison
        return {
            "old": comparison.old.label,
            "new": comparison.new.label,
            "verdict": self.verdict,
            "summary": self.summary,
            "regressions": [each.as_json() for each in self.regressions],
            "fixes": [each.as_json() for each in self.fixes],
            "still_open": [each.as_json() for each in self.older],
            "known": [e.as_json() | {"reason": why, "link": link} for e, why, link in self.known],
            "now_passing": comparison.now_passing,
            "suspects": list(map(suspect_json, comparison.suspects)),
            "untested": self.untested,
            "problem": comparison.new.problem,
        }


def suspect_json(suspect: Unconfirmed) -> dict[str, Any]:
    return {"pass" if name == "pass_name" else name: value for name, value in vars(suspect).items()}


def entry_for(history: History, regression: Regression) -> Entry:
    root = history.config.watch.dashboard
    page = root and f"{root.rstrip('/')}/regression?{regression.query}"
    hints = history.hints_for(regression) if regression.is_open else []
    return Entry(regression, hints, page, any(row["kept"] for row in history.bundles(regression)))


def report_on(history: History, line: Line, since: str) -> Report:
    """What happened on the line after the build `since`."""
    start = line.places[since]

    def is_recent(turn: Turn | None) -> bool:
        return turn is not None and line.places[turn.after.label] > start

    regressions = history.regressions([line])
    standing = [entry_for(history, each) for each in regressions if each.is_open]
    unexcused = [each for each in standing if not each.regression.excuse]
    excuses = [(each, history.config.known.get(each.regression.excuse or "")) for each in standing]
    return Report(
        compare(history.store, line.builds[start], line.builds[-1], history.config),
        regressions=[each for each in unexcused if is_recent(each.regression.onset)],
        fixes=[entry_for(history, r) for r in regressions if any(map(is_recent, r.fixes))],
        older=[each for each in unexcused if not is_recent(each.regression.onset)],
        known=[(each, known.reason, known.link) for each, known in excuses if known],
    )

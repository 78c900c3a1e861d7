"""The latest state of a store, where the user names no builds."""

from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import Comparison, compare
from zoowatch.zoo.reports.content import Report, report_of
from zoowatch.zoo.reports.rounds import comparison_of_round, report_of_round
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.watching import Round


def latest_report(history: History) -> Report:
    """Report the last round; or without one, the last step of the line that was used last."""
    for round_ in reversed(history.rounds):
        if round_.state and round_.head in history.builds:
            regressions = history.regressions_on(history.line_of_round(round_))
            return report_of_round(history, round_, regressions)
    line = history.likeliest(history.lines)
    return report_of(latest_comparison(history, line), with_the_past=True)


def latest_round(history: History, line: Line) -> Round | None:
    """Return the last round that has tested the newest build of `line`, or is testing it."""
    rounds = [round_ for round_ in history.rounds if round_.head == line.builds[-1].label]
    return rounds[-1] if rounds else None


def latest_comparison(history: History, line: Line) -> Comparison:
    """Judge the newest build of `line`: by its round, or else against the sweeps before it.

    A sweep may have run only some jobs, so each job is taken from the last one that has it.
    """
    round_ = latest_round(history, line)
    if round_ and round_.state:
        return comparison_of_round(history, round_)
    *sweeps, head = [line.builds[place] for place in line.sweeps]
    after = history.results_on(head, history.scope)
    earlier = trends.last_tested(history.store, sweeps, history.scope)
    newest = {job.case: job for job in sorted(earlier, key=lambda job: job.arrival)}
    identities = {job.identity for job in after}
    before = [job for job in earlier if job.identity in identities or newest[job.case] is job]
    return compare(history, sweeps[-1] if sweeps else head, head, sides=(before or after, after))

"""The latest state of a store, where the user names no builds."""

from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.verdicts.native_code import untested_native_code
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.content import Report, report_of
from zoowatch.zoo.reports.rounds import comparison_of_round, report_of_round
from zoowatch.zoo.store import queries, trends


def latest_report(history: History) -> Report:
    """Report the last round; or without one, the last step of the line that was used last."""
    for round_ in reversed(history.rounds):
        if round_.state and round_.head in history.builds:
            regressions = history.regressions_on(history.line_of_round(round_))
            return report_of_round(history, round_, regressions)
    last_two = history.likeliest(history.lines).builds[-2:]
    return report_of(compare(history, last_two[0], last_two[-1]), with_the_past=True)


def why_no_verdict(history: History, line: Line) -> str | None:
    """Judge the newest build of `line`: by its round, or else against the builds before it."""
    head = line.builds[-1]
    if head.problem:
        return f"{abbreviate(head.label)} {head.problem_in_short}"
    rounds = [round_ for round_ in history.rounds if round_.head == head.label]
    if rounds and not rounds[-1].state:
        return "the last round has not ended"
    if rounds:
        return comparison_of_round(history, rounds[-1]).diff.why_no_verdict

    # A bisect leaves builds with a few jobs each, so each job is taken from the last that has it.
    earlier = trends.last_tested(history.store, line.builds[:-1], history.scope)
    after = queries.results_of(history.store, [head], history.scope)
    newest = {job.case: job for job in sorted(earlier, key=lambda job: job.arrival)}
    identities = {job.identity for job in after}
    before = [job for job in earlier if job.identity in identities or newest[job.case] is job]
    diff = diff_results(before or after, after)
    diff.native_gap = untested_native_code(line.builds[-2:][0], head)
    return diff.why_no_verdict

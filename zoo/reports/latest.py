"""The latest state of a store, where the user names no builds."""

from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.history import History
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.content import Report, report_between
from zoowatch.zoo.reports.rounds import comparison_of_round, report_of_round
from zoowatch.zoo.store import queries, trends, watching


def latest_report(history: History) -> Report:
    """Of the last round; without one, of the last step of the line that was worked on last."""
    ended = [each for each in history.rounds if each.state and each.head in history.builds]
    if not ended:
        builds = history.likeliest(history.lines).builds
        return report_between(history, builds[-2:][0], builds[-1], with_the_past=True)
    last = ended[-1]
    if last.zoo:
        return report_of_round(history, last, watching.stored_records(history.store, last.follows))
    head = history.builds[last.head]  # A round of format 3, which kept no records.
    base = history.builds.get(last.base or "", head)
    return report_between(history, base, head, with_the_past=True)


def why_no_verdict(history: History, line: Line) -> str | None:
    """For the newest build of a line: by its round, or else against the builds before it."""
    head = line.builds[-1]
    if head.problem:
        return f"{abbreviate(head.label)} does not build"
    rounds = [each for each in history.rounds if each.head == head.label]
    if rounds and not rounds[-1].state:
        return "the last round has not ended"
    if rounds and rounds[-1].zoo:
        return comparison_of_round(history, rounds[-1]).diff.why_no_verdict
    # A bisect leaves builds with a few jobs each, so each job is taken from the last that has it.
    before = trends.last_tested(history.store, line.builds[:-1], history.scope)
    after = queries.results_of(history.store, [head], history.scope)
    newest = {each.case: each for each in sorted(before, key=lambda each: each.planned_at)}
    identities = {each.identity for each in after}
    before = [r for r in before if r.identity in identities or newest[r.case] is r]
    return diff_results(before or after, after).why_no_verdict

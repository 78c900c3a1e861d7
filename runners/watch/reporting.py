"""The end of a round: its records, its report and its notices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoowatch.runners.sweep.plan import Plan
from zoowatch.runners.watch.news import news_of_round
from zoowatch.runners.watch.outbox import Outbox
from zoowatch.runners.watch.unjudged_jobs import unjudged_jobs
from zoowatch.runners.watch.webhooks import Webhook, call_webhooks
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.regressions.reported import as_concluded, records_to_open
from zoowatch.zoo.history import History
from zoowatch.zoo.models.selection import Selection
from zoowatch.zoo.records.reported import Reported
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.reports.content import Report
from zoowatch.zoo.reports.rounds import report_of_round
from zoowatch.zoo.store import watching
from zoowatch.zoo.store.acknowledgements import note_lapses
from zoowatch.zoo.store.watching import Round


@dataclass(frozen=True)
class FinishedRound:
    """A round that has done all but count as reported: see `Watcher.conclude`."""

    round: Round
    report: Report
    selection: Selection
    undelivered: list[str]
    records: list[Reported]  # those that it changes
    outbox: Outbox


def report_round(
    history: History,
    plan: Plan,
    this: Round,
    earlier: list[Round],
    webhooks: Sequence[Webhook],
    doubts: dict[Case, str],
) -> FinishedRound:
    """Store the ids of the new regressions, make the report, and call the webhooks.

    This fills in the zoo, the verdict and the state of `this`. `doubts` has the jobs that have
    no verdict, each with the reason.
    """
    store = history.store
    line = history.line_of_round(this)
    zoo: dict[Case, str | None] = dict.fromkeys(job.case for job in plan.jobs)
    zoo |= doubts
    zoo |= unjudged_jobs(plan)
    this.zoo = watching.add_zoo(store, zoo)

    opened = records_to_open(_to_record(history, this), zoo, this.follows)
    first = history.records[-1].number + 1 if history.records else 1
    opened = [replace(record, number=number) for number, record in enumerate(opened, first)]
    store.put({"reported": watching.record_rows(opened)})
    note_lapses(store, history.known)
    store.ingest()
    # The report shows the records as they will be, once it is out.
    records = history.records + opened
    of_this_watch = [record for record in records if record.follows == this.follows]
    regressions = history.regressions_given(records, line)
    changed = as_concluded(of_this_watch, regressions, this.id)
    changed = history.lapses.concluded(changed, regressions, this.id)
    concluded = {record.id: record for record in records + changed}
    regressions = history.regressions_given(list(concluded.values()), line)

    report = report_of_round(history, this, regressions)
    this.verdict = report.verdict
    if history.builds[this.head].problem:
        this.state = "unbuildable"
    elif report.comparison.diff.untested:
        this.state = "partial"
    else:
        this.state = "complete"
    outbox = Outbox(store, this.follows)
    outbox.put(news_of_round(history, regressions, [*earlier, this]), this.head)
    return FinishedRound(
        round=this,
        report=report,
        selection=plan.selection,
        undelivered=call_webhooks(outbox, webhooks),
        records=changed,
        outbox=outbox,
    )


def _to_record(history: History, this: Round) -> list[Regression]:
    """List the regressions that began under the watch, and older ones that have had an excuse."""
    regressions = []
    for regression in history.regressions_on(history.line_of_round(this)):
        had_excuse = regression.excuse or any(map(history.lapses.ended_excuses, regression.members))
        if had_excuse or history.began_under_watch(regression, this):
            regressions.append(regression)
    return regressions

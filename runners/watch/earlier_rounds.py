"""What the rounds of format 3 reported. They kept no records, only their searches and notices."""

from collections.abc import Sequence
from dataclasses import replace

from zoowatch.zoo.analysis.regressions import Regression
from zoowatch.zoo.analysis.reported import Reported, match_records, new_id
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.outbox import Delivery, fix_id, put_deliveries, webhook_recipient
from zoowatch.zoo.store.rows import Row, rows_of
from zoowatch.zoo.store.watching import Round, record_rows, stored_records


def adopt_earlier_rounds(
    store: Store, regressions: Sequence[Regression], rounds: Sequence[Round]
) -> None:
    """Give records to what they reported, so that it fails no round and is not sent again.

    They bisected all that they saw. A regression with no search and no notice is one that they
    missed, and is new.
    """
    ended = [each for each in rounds if each.state]
    if not ended or any(each.verdict for each in ended):
        return
    last = ended[-1]
    with store.reading() as connection:
        notices = rows_of(connection, "FROM raw.format_3_notices")
    adopted = {
        m.regression for m in match_records(stored_records(store, last.follows), regressions)
    }
    records = []
    for regression in regressions:
        own = [each for each in notices if _is_about(each, regression, regressions)]
        search = regression.onset and regression.onset.search
        was_searched = search and search.started_at < (last.finished_at or 0)
        is_due = own or (was_searched and regression.is_open and not regression.excuse)
        if regression in adopted or not is_due:
            continue
        key = next((each["id"] for each in own if each["event"] == "regression"), new_id())
        for notice in own:
            if notice["event"] == "regression" or not regression.is_open:
                told = key if notice["event"] == "regression" else fix_id(key)
                recipient = webhook_recipient(notice["webhook"])
                put_deliveries(store, [Delivery(told, recipient, "confirmed")])
        for member in regression.members:
            closed_in = last.id if member.incident.ending else None
            record = Reported.of(member, key, last.follows)
            records.append(replace(record, opened_in=last.id, closed_in=closed_in))
    store.put({"reported": record_rows(records)})
    store.ingest()


def _is_about(notice: Row, regression: Regression, all_: Sequence[Regression]) -> bool:
    """By its signature; unless that is read otherwise today, and so fits none."""
    if not regression.holds(notice["model"], notice["build"]):
        return False
    holding = {each.signature_id for each in all_ if each.holds(notice["model"], notice["build"])}
    return notice["signature"] == regression.signature_id or notice["signature"] not in holding

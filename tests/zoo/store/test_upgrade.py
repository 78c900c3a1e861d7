"""After an upgrade, results are still known, acknowledgements hold, and nothing is told again."""

import pytest

from tests.support.kept_stores import copy_kept_store
from tests.support.listener import listening
from zoowatch import Session
from zoowatch.runners.watch.news import news_of_round
from zoowatch.runners.watch.outbox import Outbox
from zoowatch.runners.watch.webhooks import Webhook, call_webhooks
from zoowatch.zoo.analysis.regressions.reported import records_to_open
from zoowatch.zoo.history import History
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store

# The kept store of format 4 has no call for its regression, and an acknowledgement that excuses it.
AS_IF_TOLD = """
    INSERT INTO raw.notices (id, webhook, event) SELECT regression, 'team', 'regression'
    FROM raw.reported;
    DELETE FROM raw.acknowledgements;
"""
SENT_BEFORE_THE_SEARCH = "UPDATE raw.notices SET sent_at = sent_at - INTERVAL 1 MINUTE"


@pytest.fixture
def upgraded(tmp_path):
    def upgrade(name, changes=""):
        """Open a kept store, after `changes` were made to it in its own format."""
        path = tmp_path / "results.duckdb"
        copy_kept_store(name, path)
        with Store(path).writing(migrate=False) as connection:
            connection.execute(changes)
        return History(Store.open(path))

    return upgrade


def new_to_the_next_round(history):
    last = history.rounds[-1]
    regressions = history.regressions_on(history.line_of_round(last))
    zoo = [member.case for each in regressions for member in each.members]
    return [record.model for record in records_to_open(regressions, zoo, last.follows)]


@pytest.mark.parametrize(
    ("name", "changes"), [("003", ""), ("003", SENT_BEFORE_THE_SEARCH), ("004", AS_IF_TOLD)]
)
def test_a_reported_regression_is_not_new_and_goes_only_to_a_webhook_that_lacks_it(
    upgraded, name, changes
):
    history = upgraded(name, changes)
    assert ([each.model for each in history.records], new_to_the_next_round(history)) == (
        ["relu"],
        [],
    )
    last = history.rounds[-1]
    with listening() as told, listening() as untold:
        outbox = Outbox(history.store, last.follows)
        outbox.put(news_of_round(history, history.regressions(), history.rounds), last.head)
        webhooks = [Webhook("team", "json", told.url), Webhook("other", "json", untold.url)]
        assert call_webhooks(outbox, webhooks) == []
    assert (told.received, [event["event"] for event in untold.received]) == ([], ["regression"])
    assert untold.received[0]["regression"] == history.regressions()[0].id


@pytest.mark.parametrize("name", ["003", "004"])
def test_results_are_still_known_and_the_culprit_is_still_named(upgraded, name):
    history = upgraded(name)
    keys = {result.job for result in queries.results_of(history.store, history.builds.values())}
    assert len(keys) == 5 and queries.known_jobs(history.store, keys) == keys
    (regression,) = history.regressions()
    assert regression.onset.is_settled and regression.onset.finding.pr == 102


def test_an_acknowledgement_still_holds_and_is_withdrawn_by_its_regressions_id(upgraded):
    history = upgraded("004")
    session, last = Session(store=history.store.path), history.rounds[-1]
    (known,) = session.diff(last.base, last.head).known
    assert (known.id, known.triage.owner) == (history.records[0].regression, "codegen-team")
    session.withdraw(known.id)
    assert session.diff(last.base, last.head).verdict == "regressions"


def test_the_last_round_of_format_3_is_reported_as_any_other(upgraded):
    report = Session(store=upgraded("003").store.path).report()
    assert ([each.models for each in report.regressions], report.outcomes) == (
        [["relu"]],
        {"pass": 1, "ill-typed": 1},
    )


@pytest.mark.parametrize(
    ("changes", "new"),
    [
        ("DELETE FROM raw.searches; DELETE FROM raw.notices", ["relu"]),
        ("DELETE FROM raw.notices", []),
        (
            "DELETE FROM raw.searches; "
            "UPDATE raw.notices SET sent_at = sent_at - INTERVAL 10 SECOND",
            [],
        ),
    ],
)
def test_format_3_has_reported_what_it_bisected_or_sent(upgraded, changes, new):
    assert new_to_the_next_round(upgraded("003", changes)) == new


def test_what_format_3_saw_fixed_gets_no_record_that_could_hide_a_relapse(upgraded):
    fix = """
        INSERT INTO raw.searches SELECT * REPLACE (
            'fix' AS id, true AS fix, started_at + INTERVAL 1 SECOND AS started_at
        ) FROM raw.searches
    """
    assert upgraded("003", fix).records == []


def test_failures_of_format_3_know_which_passes_ran_before(upgraded):
    (regression,) = upgraded("003").regressions()
    before = regression.change.new.passes_before
    assert before and "Rewrite" not in before


@pytest.mark.parametrize("builds", ["[bad]", "[bad, findings[1].last_before]"])
def test_an_old_finding_is_not_about_a_target_that_did_not_change_there(upgraded, builds):
    failing_on_another_target = f"""
        INSERT INTO raw.jobs
        SELECT jobs.* REPLACE ('i' AS identity, 'c' AS target, unnest({builds}) AS build)
        FROM raw.jobs, raw.searches WHERE model = 'relu' AND build = bad
    """
    (search,) = queries.stored_searches(upgraded("004", failing_on_another_target).store)
    assert [job.case for job in search.findings[0].jobs] == [("relu", "acme", "llvm")]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("mismatch compare", FailureKey("mismatch", "compare")),
        ("crash codegen Fold", FailureKey("crash", "codegen", "Fold")),
        ("type-check import", FailureKey("type-check", None, "import")),
        ("compile-time Lower", FailureKey("compile-time", None, "Lower")),
        ("fallbacks graph breaks 3", FailureKey("fallbacks", None, "graph breaks", 3)),
    ],
)
def test_the_keys_of_format_4_become_typed(upgraded, text, key):
    (record,) = upgraded("004", f"UPDATE raw.reported SET failure = '{text}'").records
    assert record.failure == key

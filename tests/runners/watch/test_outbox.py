"""Who is told what, and when: on a real store and a webhook on loopback."""

import pytest

from tests.support.listener import listening
from tests.support.project import wait_until
from zoowatch.runners.watch import http_requests
from zoowatch.runners.watch.outbox import News, Outbox
from zoowatch.runners.watch.webhooks import Webhook, call_webhooks
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import export_results, import_results
from zoowatch.zoo.store.outbox import Delivery, fix_id, stored_deliveries

FOLLOWS = "acme@git:main"


def regression(key):
    return News(key, "regression", key, lambda: {"title": "It broke"})


def fix(key):
    return News(fix_id(key), "fix", key, lambda: {"title": "It is fixed"})


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "results.duckdb")


@pytest.fixture
def hook():
    with listening() as listener:
        yield listener


def play_round(store, hook, *news, name="team"):
    store.ingest()
    outbox = Outbox(store, FOLLOWS)
    outbox.put(news, "head")
    return call_webhooks(outbox, [Webhook(name, "json", hook.url)])


def ids(hook):
    return [event["id"] for event in hook.received]


def time_out(store, hook, *news):
    hook.is_slow = True
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(http_requests, "TIMEOUT", 0.2)
        (failure,) = play_round(store, hook, *news)
    assert "did not answer" in failure
    hook.released.set()
    wait_until(lambda: hook.received)
    hook.is_slow = False


def test_a_call_that_timed_out_is_sent_again_until_it_is_confirmed(store, hook):
    time_out(store, hook, regression("a"))
    for _ in range(2):
        assert not play_round(store, hook, regression("a"))
    first, second = hook.received
    assert first == second and first["id"] == "a"


def test_a_call_that_may_have_arrived_is_followed_by_its_fix(store, hook):
    time_out(store, hook, regression("a"))
    hook.first = [404]
    assert play_round(store, hook, fix("a"))
    assert not play_round(store, hook, fix("a"))
    assert ids(hook) == ["a", "a", fix_id("a")]


def test_a_webhook_that_is_new_or_was_down_is_not_told_of_what_has_passed(store, hook):
    hook.first = [404]
    assert play_round(store, hook, regression("a"), regression("b"))
    for name in ("team", "new"):
        assert not play_round(store, hook, fix("a"), regression("b"), name=name)
    assert ids(hook) == ["b", "b"]


def test_a_fix_goes_before_the_regression_that_came_behind_it(store, hook):
    play_round(store, hook, regression("a"))
    play_round(store, hook, regression("b"), fix("a"))
    assert ids(hook) == ["a", fix_id("a"), "b"]


@pytest.mark.parametrize("labels", [[], ["head"]])
def test_a_store_that_was_filled_from_an_export_tells_nothing_again(store, hook, tmp_path, labels):
    play_round(store, hook, regression("a"))
    store.ingest()
    export_results(store, tmp_path / "export", labels, share=False)
    other = Store.create(tmp_path / "other.duckdb")
    import_results(other, tmp_path / "export")
    play_round(other, hook, regression("a"))
    assert ids(hook) == ["a"]


def test_what_format_4_has_told_is_not_told_again(tmp_path, hook):
    old = Store.of_format(tmp_path / "old.duckdb", 4)
    with old.writing(migrate=False) as connection:
        connection.execute(f"""
            INSERT INTO raw.reported (id, regression, follows) VALUES
                ('a1', 'a', '{FOLLOWS}'), ('a2', 'a', '{FOLLOWS}'),
                ('b1', 'b', '{FOLLOWS}'), ('c1', 'c', '{FOLLOWS}');
            -- The second was taken over from format 3, and kept its signature.
            INSERT INTO raw.notices (id, webhook, event, signature) VALUES
                ('a', 'team', 'regression', ''), ('b', 'team', 'regression', 'signature'),
                ('{fix_id("a")}', 'team', 'fix', '');
            INSERT INTO raw.comments (id, repository, pr, failure, records, state) VALUES
                ('1', 'Acme/acme', 1, 'key a', ['a1', 'a2'], 'fixed'),
                ('2', 'Acme/acme', 2, 'key b', ['b1'], 'told'),
                ('3', 'Acme/acme', 3, 'key c', ['c1'], 'sending');
        """)
    old.spool.put({"notices": [{"id": "d", "webhook": "team", "signature": ""}]}, 4)
    store = Store.open(old.path)
    comments = [delivery for delivery in stored_deliveries(store) if delivery.pr]
    assert len(comments) == 4
    assert set(comments) == {
        Delivery("a", "github:acme/acme", "confirmed", 1, "key a"),
        Delivery(fix_id("a"), "github:acme/acme", "confirmed", 1, "key a"),
        Delivery("b", "github:acme/acme", "confirmed", 2, "key b"),
        Delivery("c", "github:acme/acme", "unconfirmed", 3, "key c"),
    }
    play_round(store, hook, fix("a"), regression("b"), regression("c"), regression("d"))
    assert ids(hook) == ["c"]

"""When later attempts replace a job's earlier ones, and when they make it flaky."""

from tests.support.records import FAILURES, add_commit, add_result, job_key
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.queries import user_query

# Each word is the attempts of one command. Then come the outcome, and the attempts that count.
STORIES = {
    "P " + "E" * 20: ("error", 20),
    "E " + "P" * 20: ("pass", 20),
    "E " + "M" * 20: ("mismatch", 20),
    "P " + "EM" * 10: ("flaky", 20),  # It never passes now.
    "P " + "E" * 20 + " " + "P" * 20: ("pass", 20),
    "P EEE " + "E" * 17: ("error", 20),
    "P " + "E" * 19: ("untested", 19),
    "P " + "E" * 19 + "P": ("flaky", 21),
    "E " + "P" * 19 + "E": ("flaky", 21),
    "PE " + "P" * 30: ("flaky", 32),
    "PE " + "E" * 30: ("flaky", 32),
    "E" + "P" * 30: ("flaky", 31),
}


def test_only_twenty_attempts_unlike_all_before_them_replace_a_verdict(tmp_path):
    store = Store.create(tmp_path / "results.duckdb")
    add_commit(store, 0, -1, 0)
    for story in STORIES:
        add_result(store, story, 0, "?")
        rows = []
        for run, letters in enumerate(story.split()):
            for letter in letters:
                attempt = Attempt(job_key(story, 0), **FAILURES[letter])
                rows.append(vars(attempt) | {"run": str(run)})
        store.put({"attempts": rows})
    store.ingest()
    query = "SELECT model, outcome, tested FROM raw.jobs JOIN derived.standing ON key = job"
    _, rows = user_query(store, query)
    assert {story: (outcome, tested) for story, outcome, tested in rows} == STORIES


# Each command has a time limit and its attempts. Then comes what the last one's job adds up to.
UNDER_LIMITS = {
    "1:PEPE 2:P": ("flaky", 5),
    "1:P 2:E": ("untested", 1),  # It takes twenty.
    f"2:P 1:{'E' * 20}": ("error", 20),
    f"1:P 2:{'E' * 20} 1:E": ("error", 21),
    "1:P 2:?": ("untested", 0),
    "1:TT 2:P": ("pass", 1),
    "2:P 1:TT": ("timeout", 2),
    "1:P 2:TT": ("untested", 2),  # More time cannot explain a timeout.
}


def test_attempts_under_another_limit_count_unless_the_limit_may_explain_them(tmp_path):
    store = Store.create(tmp_path / "results.duckdb")
    add_commit(store, 0, -1, 0)
    last_keys = {}
    for story in UNDER_LIMITS:
        for run, command in enumerate(story.split()):
            limit, letters = command.split(":")
            add_result(store, story, 0, "?", limit, job={"series": story, "timeout": int(limit)})
            last_keys[story] = job_key(story + limit, 0)
            rows = []
            for letter in letters:
                fields = {"outcome": "timeout"} if letter == "T" else FAILURES[letter]
                rows.append(vars(Attempt(last_keys[story], **fields)) | {"run": str(run)})
            store.put({"attempts": rows})
    store.ingest()
    _, rows = user_query(store, "SELECT job, outcome, tested FROM derived.standing")
    by_key = {key: (outcome, tested) for key, outcome, tested in rows}
    assert {story: by_key[key] for story, key in last_keys.items()} == UNDER_LIMITS

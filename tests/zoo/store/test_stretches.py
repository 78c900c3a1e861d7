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

"""Verdicts and signatures rest on typed facts, so our own messages can say anything."""

import math
from dataclasses import replace
from itertools import product

import pytest

from tests.support.endings import ENDINGS, as_format_4_had_them, attempt_at, reworded
from zoowatch.zoo.analysis.verdicts import rules
from zoowatch.zoo.analysis.verdicts.failures import failures_in
from zoowatch.zoo.analysis.verdicts.operators import operators_named_in
from zoowatch.zoo.analysis.verdicts.rules import is_uncovered
from zoowatch.zoo.analysis.verdicts.signatures import signature_id, signature_of
from zoowatch.zoo.analysis.verdicts.telling_lines import lines_on_the_cause
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import export_results, import_results
from zoowatch.zoo.store.queries import results_of
from zoowatch.zoo.store.recorder import Recorder

BUILD = Build("b", "acme@1", "acme", "release")


def store_with(path, wording):
    """Each ending as a steady job, and as one that passes in half of its attempts."""
    store, jobs, attempts = Store.create(path), [], []
    for name in ENDINGS:
        ending, right = wording(attempt_at(name)), wording(attempt_at("right"))
        for key, tries in {name: [ending] * 2, f"flaky {name}": [ending, right] * 10}.items():
            job = dict.fromkeys(["key", "pairing", "model"], key)
            job |= dict.fromkeys(["model_id", "pipeline", "target"], "m")
            jobs.append(job | {"build": BUILD.label, "build_id": BUILD.id})
            attempts += [replace(tried, job=key, id=f"{key} {n}") for n, tried in enumerate(tries)]
    store.put({"jobs": jobs, "models": [{"id": "m", "operators": ["Add", "Gather"]}]})
    Recorder(store, "run").add_attempts(attempts)
    store.ingest()
    return store


def judgements(store):
    results = {result.model: result for result in results_of(store, [BUILD])}
    judged = {}
    for name, result in results.items():
        signatures = [failure.signature for failure in failures_in(result)]
        about = rules.ran_unchecked(result), operators_named_in(result), lines_on_the_cause(result)
        judged[name] = signatures, *about
    for old, new in product(results.values(), repeat=2):
        changes = [
            (change.direction, change.signature, change.pass_name, is_uncovered(change))
            for change in rules.changes_between(old, new)
        ]
        about = rules.gap_in(old, new) is None, rules.is_evidence(old, new)
        judged[old.model, new.model] = changes, *about, rules.attempts_wanted(old, new)
    return judged


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with(tmp_path_factory.mktemp("facts") / "results.duckdb", lambda attempt: attempt)


def test_rewording_every_message_of_ours_changes_no_verdict_and_no_signature(store, tmp_path):
    assert judgements(store_with(tmp_path / "reworded.duckdb", reworded)) == judgements(store)


def test_a_shared_export_keeps_the_facts(store, tmp_path):
    export_results(store, tmp_path / "out", [], share=True)
    theirs = Store.create(tmp_path / "theirs.duckdb")
    import_results(theirs, tmp_path / "out")
    assert judgements(theirs) == judgements(store)


def test_the_facts_decide(store):
    judged = judgements(store)
    unchecked = [name for name in ENDINGS if judged[name][1]]
    assert unchecked == ["random", "no tensor", "all NaN"]
    assert [name for name in ENDINGS if judged[name][2]] == ["converting"]
    for lacking in ("no pass", "no module", "no test"):
        assert [change[0] for change in judged[lacking, "error"][0]] == ["regression"]


@pytest.mark.parametrize("name", ENDINGS)
def test_a_signature_keeps_the_id_that_users_have_written_down(name):
    attempt, known_id = reworded(attempt_at(name)), as_format_4_had_them()[name]["signature"]
    if known_id is None:
        assert attempt.outcome == Outcome.PASS
    else:
        assert signature_id(signature_of(attempt)) == known_id


@pytest.mark.parametrize(("attempts", "old_attempts"), [(3, 13), (10, 10), (20, 20), (2, 78)])
def test_flakiness_is_a_regression_exactly_from_a_chance_of_one_in_forty(attempts, old_attempts):
    old = Result("m", "old", "p", "t", Outcome.PASS, attempts=old_attempts, passed=old_attempts)
    for failed in range(1, attempts):
        tally = {"attempts": attempts, "passed": attempts - failed, "failed_as": ["crash"]}
        new = Result("m", "new", "p", "t", Outcome.FLAKY, **tally)
        is_rare = 40 * math.comb(attempts, failed) <= math.comb(attempts + old_attempts, failed)
        assert bool(rules.changes_between(old, new)) == is_rare

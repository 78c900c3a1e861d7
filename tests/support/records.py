"""Stores with made-up results, for histories that no real compiler gives on demand."""

import hashlib

from zoowatch.zoo.analysis.regressions.grouping import regressions_between
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.records.searches import SearchedJob

FAILURES = {
    "P": {"outcome": "pass"},
    "E": {"outcome": "error", "stage": "codegen", "pass_name": "x.Fold", "message": "Boom"},
    "F": {"outcome": "error", "stage": "codegen", "pass_name": "Fuse", "message": "Bang"},
    "U": {"outcome": "unsupported", "stage": "import", "message": "No such operator"},
    "V": {"outcome": "unsupported", "stage": "import", "message": "No such dtype"},
    "M": {
        "outcome": "mismatch",
        "stage": "compare",
        "message": "wrong values: all",
        "wrong": "values",
    },
    "S": {"outcome": "skipped", "stage": "import", "message": "No frontend"},
    "?": {"outcome": "untested", "message": "The node was lost."},
}


def commit(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def label(name):
    return f"acme@git:{commit(name)}"


def job_key(model, name):
    return commit(f"{model} {name}")[:32]


def timing_ends(old, new):
    """The fields by which a Timing names its two commits."""
    return {"old": label(old), "new": label(new), "old_id": commit(old), "new_id": commit(new)}


def searched(models, kind, stage, subject=None, pipeline="default", version=""):
    """The `jobs` of a finding about results of `add_result`."""
    failure = FailureKey(kind, stage, subject)
    return [SearchedJob(model, pipeline, "llvm", model + version, failure) for model in models]


def grouped(diff, direction):
    """The regressions that a diff's changes make where no store has a history."""
    if not diff.pairs:
        return []
    old, new = (Build(result.build, result.build, "acme", "git") for result in diff.pairs[0])
    return regressions_between(old, new, diff.changes_towards(direction))


def add_commit(store, name, parent, depth, tested=True, **fields):
    store.put({"commits": [{"id": commit(name), "parent": commit(parent)}]})
    build = Build(
        commit(name), label(name), "acme", "git", date=f"2026-01-01T00:{depth:02}", depth=depth,
        commit=commit(name), parents=[commit(parent)], pr=100 + depth, **fields,
    )  # fmt: skip
    if tested:
        store.put({"builds": [vars(build)]})


def add_result(store, model, name, letter, version="", job=None, **attempt):
    """`letter` is a key of FAILURES; another `version` makes it another job of that name."""
    key = job_key(model + version, name)
    row = {
        "key": key, "pairing": model + version, "model": model, "model_id": model,
        "frontend": "onnx", "build": label(name), "build_id": commit(name), "pipeline": "default",
        "target": "llvm",
    }  # fmt: skip
    fields = FAILURES[letter] | {"outcome": Outcome(FAILURES[letter]["outcome"])} | attempt
    store.put({"jobs": [row | (job or {})], "attempts": [vars(Attempt(key, **fields))]})


def add_history(store, **stories):
    """Each model has a letter for each of the commits 0, 1, …; a space means no job."""
    for index in range(max(map(len, stories.values()))):
        add_commit(store, index, index - 1, index)
        for model, letters in stories.items():
            if letters[index : index + 1].strip():
                add_result(store, model, index, letters[index])
    store.ingest()
    return store

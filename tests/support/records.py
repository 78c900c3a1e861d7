"""Stores with made-up results, for histories that no real compiler gives on demand."""

import hashlib

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, now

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


def add_commit(store, name, parent, depth, tested=True, **fields):
    store.put({"commits": [{"id": commit(name), "parent": commit(parent)}]})
    build = Build(
        commit(name), label(name), "acme", "git", date=f"2026-01-01T00:{depth:02}", depth=depth,
        commit=commit(name), parents=[commit(parent)], pr=100 + depth, **fields,
    )  # fmt: skip
    if tested:
        store.put({"builds": [vars(build) | {"used_at": now()}]})


def add_result(store, model, name, letter, version="", job=None, **attempt):
    """`letter` is a key of FAILURES; another `version` makes it another job of that name."""
    key = f"{model}{version} {name}"
    row = {
        "key": key, "pairing": model + version, "model": model, "model_id": model,
        "frontend": "onnx", "build": label(name), "build_id": commit(name), "pipeline": "default",
        "target": "llvm", "planned_at": now(),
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

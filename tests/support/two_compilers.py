"""A made-up store for the dashboard: 60 commits of "acme", and 3 releases of "zeta".

None of its figures was measured. To look at it: python -m tests.support.two_compilers FILE
"""

import base64
import sys
import zlib
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from tests.support.records import add_commit, add_result, commit, label, searched, timing_ends
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import PassRun, now
from zoowatch.zoo.records.searches import Finding, Search, SearchStep, Status
from zoowatch.zoo.records.timings import COMPILE, LOADED, MEMORY, WHOLE_ZOO, Timing
from zoowatch.zoo.store.database import Store

COMMITS, RELEASES = 60, ["1.0", "1.1", "1.2"]
LAST = COMMITS - 1
SEARCHED = [57, 58]  # only a bisect tested these
WRONG = [f"net{index}" for index in range(7)]  # with the pipeline `fused`, from commit 57 on
FAULT = {"pass_name": "x.Lower", "stage": "codegen", "checker": "ir", "usual": False}
FAULT["diagnostic"] = "A buffer is not declared."


class Batch:
    """Takes records as a store does, to write them all at once."""

    def __init__(self):
        self.tables = defaultdict(list)

    def put(self, record):
        for table, rows in record.items():
            self.tables[table] += rows


def snapshot(side, text):
    packed = base64.b64encode(zlib.compress(text.encode())).decode()
    return {"seq": 2, "name": "x.Fuse", "side": side, "packed": packed}


def passes(fused="a", slower=1.0):
    return [
        PassRun(0, None, 0, "import", "import", 0, 20, 20, "ok", None, "i"),
        PassRun(1, None, 0, "sequential", "codegen", 20, 60 + 20 * slower, 1, "ok", None, fused),
        PassRun(2, 1, 1, "x.Fuse", "codegen", 20, 57, 57, "ok", None, fused, True),
        PassRun(3, 1, 1, "x.Tidy", "codegen", 77, 3, 3, "ok", None, fused, False),
        PassRun(
            4, 1, 1, "x.Lower", "codegen", 80, 20 * slower, 20 * slower, "ok", None, fused, True
        ),
    ]


def nested_passes():
    """As a compiler has them that runs its passes on each function."""
    runs, clock = [], 0.0
    for phase in range(3):
        inner = [("Slow", 20.0)] * (phase == 0) + [("Tidy", 0.1)] * 1000
        parent, length = len(runs), sum(ms for _, ms in inner)
        runs.append(PassRun(parent, None, 0, f"phase{phase}", "codegen", clock, length, 0.0, "ok"))
        for name, ms in inner:
            runs.append(PassRun(len(runs), parent, 1, name, "codegen", clock, ms, ms, "ok"))
            clock += ms
    return runs


NESTED_RUNS = len(nested_passes())


def figures(ms):
    stages = [{"name": "codegen", "wall_ms": ms, "cpu_ms": ms}]
    return {
        "stages": stages,
        "latencies_ms": [ms / 100],
        "peak_memory": 2**28,
        "hardware": "made up",
    }


def acme_job(batch, model, pipeline, at, run):
    slower = 4.0 if at >= 40 else 1.0
    letter, about = "P", {"passes": passes(slower=slower), "checkers": ["ir"]}
    if model in WRONG and pipeline == "fused" and at >= 57:
        ir = [
            snapshot("before", "y = relu(x)\nreturn y"),
            snapshot("after", "y = abs(x)\nreturn y"),
        ]
        letter, about = "M", about | {"passes": passes("b", slower), "ir": ir}
    elif model == "conv" and (20 <= at < 25 or (pipeline == "fused" and at >= 50)):
        letter = "E"
    elif model == "lstm":
        letter, about = "U", {}
    elif model == "pad" and (at >= 45 or 10 <= at < 13):
        about["faults"] = [FAULT]
    job = {"pipeline": pipeline, "model_id": model, "suite": "zoo", "origin": "zoo"}
    job["frontend"] = "tflite" if model == "pad" else "onnx"
    add_result(
        batch, model, at, letter, f" {pipeline}", job, **about, **figures(80 + 20 * slower + at % 3)
    )
    batch.tables["attempts"][-1]["run"] = run


def zeta_job(batch, model, pipeline, version):
    build = f"zeta@{version}"
    job = {
        "build": build,
        "build_id": build,
        "pipeline": pipeline,
        "target": "cpu",
        "model_id": model,
    }
    runs = nested_passes() if (model, pipeline) == ("alexnet", "default") else passes()
    add_result(batch, model, build, "P", f" zeta {pipeline}", job, passes=runs, **figures(50))


def timing(kind, old, new, ratio, affected, shares=()):
    ends = timing_ends(old, new)
    status = "slower" if ratio > 1 else "faster" if ratio < 1 else "same"
    made = Timing(
        kind, WHOLE_ZOO, None, **ends, status=status, ratio=ratio, low=ratio - 0.02,
        high=ratio + 0.02, detectable=1.05, rounds=9, old_value=100, new_value=100 * ratio,
        passes=[{"name": name, "ms": ms} for name, ms in shares], affected=affected,
    )  # fmt: skip
    return vars(made)


def two_compilers(path):
    batch, models = Batch(), [*WRONG, "conv", "lstm", "pad"]
    operators = {"conv": ["Conv"], "lstm": ["LSTM"]}
    batch.put(
        {"models": [{"id": m, "operators": operators.get(m, ["Add", "Relu"])} for m in models]}
    )
    for version in RELEASES:
        build = Build(f"zeta@{version}", f"zeta@{version}", "zeta", "release", version)
        batch.put({"builds": [vars(build)]})
        for model in ("alexnet", "conv", "net0"):
            for pipeline in ("basic", "default"):
                zeta_job(batch, model, pipeline, version)
    for at in range(COMMITS):
        add_commit(batch, at, at - 1, at, subject=f"Change {at}")
        for model in models if at not in SEARCHED else ():
            for pipeline in ("default", "fused"):
                acme_job(batch, model, pipeline, at, "sweep")
    finding = Finding(
        Status.FOUND, [commit(57)], label(56), label(57), "mismatch", "compare", "x.Fuse",
        "wrong values: all", WRONG, ["fused"], pr=157, link="https://forge.example/pull/157",
        jobs=searched(WRONG, "mismatch", "compare", pipeline="fused", version=" fused"),
    )  # fmt: skip
    steps = [SearchStep(label(at), "search", False, 0, 7, 0, 1.0) for at in SEARCHED]
    search = Search(label(56), label(LAST), False, steps, [finding])
    for at in SEARCHED:
        for model in WRONG:
            acme_job(batch, model, "fused", at, "search")
    timed = [f"{model} {pipeline}" for model in WRONG for pipeline in ("default", "fused")]
    timings = [
        timing(COMPILE, 39, 40, 1.6, timed, [("Lower", 60.0)]),
        # The same job gains, and then loses, with one signature.
        timing(MEMORY, 4, 5, 0.76, timed),
        timing(MEMORY, 5, 6, 1.32, timed),
        timing(MEMORY, 54, 55, 1.0, timed, [(LOADED, 27.0)]),
    ]
    run = {"id": "sweep", "command": "run zoo", "started_at": now(), "finished_at": now()}
    batch.put({"runs": [run]})
    batch.put({"searches": [asdict(search) | {"run": "search"}], "timings": timings})
    store = Store.create(path)
    store.put(batch.tables)
    store.ingest()
    return store


if __name__ == "__main__":
    two_compilers(Path(sys.argv[1]))

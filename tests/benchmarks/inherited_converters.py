"""What `run --inherit` saves on commits that each edit one ONNX converter, and if any is wrong.

The history is made from an installed release. Given a clone of apache/tvm as its argument, it also
holds the real commits to that frontend against the footprints of the release's jobs.
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.inherited_jobs import release_as_repo
from tests.support.converters import FRONTEND, HARMLESS, RAISES, WRONG, with_statement
from tests.support.project import Project
from zoowatch.runners.builds.git.commands import git
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.sweep.python_edits import edited_functions, edits_to
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.inheriting import untouched_by

VERSION = "0.27.0.post1"
EVERY = 10  # of ONNX's node tests, for the commits after the first
REAL_COMMITS = 60
EDITS = [
    ("Softmax", WRONG),
    ("Conv", HARMLESS),
    ("Cast", RAISES),
    ("BinaryBase", WRONG),  # Add, Mul and the like share it.
    ("Resize", HARMLESS),
    ("ReduceSum", WRONG),
    ("Gather", RAISES),
    ("Reshape", HARMLESS),
]
RESULTS = """
    SELECT model, inherited_from, outcome, stage, pass_name, message,
        [o.digest FOR o IN outputs] AS digests, [f.pass_name FOR f IN faults] AS faults
    FROM raw.jobs JOIN raw.verdicts ON job = key WHERE build = '{}'
"""


def run(project, *arguments):
    """With no limit of time, unlike a test's command. Returns the models' names."""
    process = project.start("run", *arguments, "--json")
    out, err = process.communicate()
    assert process.returncode == 0 and "audit failed" not in err, err
    return sorted({each["model"] for each in json.loads(out)["results"]})


def results_on(project, spec):
    """By model: what the result says, and the models whose results are inherited."""
    rows = {row.pop("model"): row for row in project.sql(RESULTS.format(spec))}
    return rows, {model for model, row in rows.items() if row.pop("inherited_from")}


def made_commits(project, repo, models):
    for number, edit in enumerate(EDITS, 1):
        repo.commit(number, {FRONTEND: with_statement((repo.folder / FRONTEND).read_text(), *edit)})
    zoo = [*models, "--build", f"{repo.spec(1)}..{repo.ids[len(EDITS)]}"]
    run(project, *zoo, "--inherit")
    offered = {number: results_on(project, repo.spec(number)) for number in range(len(EDITS) + 1)}
    before = offered[0][0]
    project.store = project.folder / "truth.duckdb"
    run(project, *zoo, "--store", project.store)
    for number, (converter, _) in enumerate(EDITS, 1):
        (results, inherited), (truth, none) = (
            offered[number],
            results_on(project, repo.spec(number)),
        )
        assert len(truth) == len(models) and not none
        changed = sum(truth[model] != before[model] for model in truth)
        wrong = [(m, results[m], truth[m]) for m in inherited if results[m] != truth[m]]
        print(
            f"{converter}: {len(inherited)} of {len(truth)} inherited "
            f"({len(inherited) / len(truth):.1%}), {changed} changed, {len(wrong)} wrong",
            *wrong,
            flush=True,
        )
        before = truth


def real_commits(project, spec, clone):
    history, store = Repository(str(clone.resolve())), Store.open(project.store)
    keys = [row["key"] for row in project.sql(f"SELECT key FROM raw.jobs WHERE build = '{spec}'")]
    python, shares, seen = "{}.{}".format(*sys.version_info), [], 0
    for commit in git(history.folder, "rev-list", "HEAD", "--", FRONTEND).split():
        pair = history.parents(commit)[0], commit
        if any(p != FRONTEND and not p.startswith("tests/") for p in history.changed_paths(*pair)):
            continue
        old, new = (history.read(each, FRONTEND) for each in pair)
        if names := edited_functions(old, new):
            edits = edits_to([FRONTEND], {FRONTEND: old}.get, {FRONTEND: new}.get, python)
            shares.append(len(untouched_by(store, keys, edits, spec)) / len(keys))
            print(f"  {commit[:10]} {shares[-1]:.1%}", *sorted(names))
        if (seen := seen + 1) == REAL_COMMITS:
            break
    print(
        f"Of {seen} real commits, {len(shares)} edit only bodies. {sum(s >= 0.8 for s in shares)} "
        f"of those leave 80% of {len(keys):,} jobs untouched.",
        f"Their median: {statistics.median(shares):.1%}",
        flush=True,
    )


def main(project, clone=None):
    repo = release_as_repo(project, VERSION)
    names = run(project, "onnx-node", "--build", repo.spec(0))
    (stored,) = project.sql("SELECT count(*) AS n, sum(len(functions)) AS ids FROM raw.footprints")
    print(f"{len(names):,} jobs: {stored['n']:,} footprints with {stored['ids']:,} functions")
    if clone:
        real_commits(project, repo.spec(0), Path(clone))
    made_commits(project, repo, [f"onnx-node:{name}" for name in names[::EVERY]])


if __name__ == "__main__":
    os.environ["ZOOWATCH_CONFIRM"] = "no"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOOWATCH_CACHE"] = f"{scratch}/cache"  # Its checkouts serve nothing else.
        main(Project(Path(scratch)), *sys.argv[1:])

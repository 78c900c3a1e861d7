"""How many jobs `run --inherit` saves on 50 commits with TVM's mix, and whether any is wrong.

The history is made from an installed release: its Python files get the edits of tvm_mix.txt, and
a native commit only links its libraries anew. Every edit leaves a mark in any process that runs the
file. One pipeline fails with a word made from those marks, so a wrong inheritance shows.
"""

import os
import shutil
import tempfile
from pathlib import Path

from tests.benchmarks.environments import beside_release
from tests.support.history import Repo
from tests.support.project import Project

VERSION = "0.26.0"
MODELS = ["onnx-node:test_sum_*", "onnx-node:test_ma[tx]*_[2f]*", "onnx-node:test_relu"]
MARK = "\n__import__('sys').__dict__.setdefault('marks', set()).add({!r})\n"
WITNESS = """
import hashlib, sys

def witness():
    marks = repr(sorted(getattr(sys, "marks", ()))).encode()
    raise RuntimeError("".join(chr(97 + n % 26) for n in hashlib.sha256(marks).digest()))
"""
CONFIG = """
pipelines.witness.passes = ["witness.py:witness"]
[compilers.acme]
runner = "tvm"
repo = "acme"
requires = {requires!r}
build = ["cp -rl '{libraries}' python/tvm/ || cp -r '{libraries}' python/tvm/"]
native = ["src"]
outputs = ["python/tvm/lib"]
ignore = ["docs"]
env.PYTHONPATH = "{{checkout}}/python"
"""


def release_as_repo(project, version):
    """Its commit 0 has the release's Python, and builds by linking the release's libraries."""
    project.zoowatch("run", MODELS[-1], "--build", f"tvm@{version}", "--store", project.store)
    (package,) = beside_release(project, version).parent.glob("lib/*/site-packages/tvm")
    ((pins,),) = map(dict.values, project.sql("SELECT packages FROM builds"))
    requires = [f"{name}=={each}" for name, each in pins.items() if name != "apache-tvm"]
    project.write("zoowatch.toml", CONFIG.format(requires=requires, libraries=package / "lib"))
    project.write("witness.py", WITNESS)

    repo = Repo(project.folder / "acme")
    others = shutil.ignore_patterns("lib", "lib64", "3rdparty", "src", "include", "__pycache__")
    shutil.copytree(package, repo.folder / "python/tvm", ignore=others)
    repo.git("add", ".")
    repo.commit(0, {"src/state": "0"})
    return repo


def make_history(project):
    repo = release_as_repo(project, VERSION)
    lines = Path(__file__).with_name("tvm_mix.txt").read_text().splitlines()
    for number, line in enumerate((each for each in lines if each[0] != "#"), 1):
        place = {
            "native": "src/state",
            "neither": "docs/page",
            "adds": f"python/tvm/new{number}.py",
        }
        files = {place[line]: str(number)} if line in place else {}
        for name in [] if files else [f"python/tvm/{each}" for each in line.split()]:
            files[name] = (repo.folder / name).read_text() + MARK.format(f"{name} {number}")
        repo.commit(number, files)
    return repo


def main(project):
    repo = make_history(project)
    zoo = [*MODELS, "--pipeline", "default", "--pipeline", "witness"]
    whole = f"{repo.spec(0)}..{repo.ids[50]}"
    results = project.json("run", *zoo, "--build", whole, "--inherit")["results"]
    results = [each for each in results if each["build"] != repo.spec(0)]
    inherited = [each for each in results if each["inherited_from"]]
    docs = {
        repo.spec(n) for n in range(1, 51) if "docs/" in repo.git("show", "--stat", repo.ids[n])
    }
    by_ignoring = sum(each["build"] in docs for each in inherited)
    print(f"{len(results):,} jobs on 50 commits: {len(inherited) / len(results):.1%} inherited")
    print(
        f"  {by_ignoring / len(results):.1%} on commits that touch only ignored paths", flush=True
    )

    def essence(result):
        return [
            result[key] for key in ("model", "build", "pipeline", "outcome", "stage", "message")
        ]

    builds = [f"--build={each}" for each in dict.fromkeys(heir["build"] for heir in inherited)]
    truth = project.json("run", *zoo, *builds, "--rerun")["results"]
    assert not any(each["inherited_from"] or each["cached"] for each in truth)
    right = list(map(essence, truth))
    words = {each["message"] for each in results if each["pipeline"] == "witness"}
    print(f"  wrong: {sum(essence(each) not in right for each in inherited)} of {len(inherited):,}")
    print(f"  states that the witness told apart: {len(words)}")


if __name__ == "__main__":
    os.environ["ZOOWATCH_CONFIRM"] = "no"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOOWATCH_CACHE"] = f"{scratch}/cache"  # Its checkouts serve nothing else.
        main(Project(Path(scratch)))

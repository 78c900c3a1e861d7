"""Stores name jobs, builds and regressions by these. If one changes, known results are lost.

The values are those of the first release. Change one only when you bump its version.
"""

import sys
from dataclasses import replace

import pytest

from tests.support.history import Repo
from zoowatch.runners.builds import commits, examine
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.commit_packages import CommitPackages
from zoowatch.runners.builds.sources import Interpreter
from zoowatch.runners.sweep.plan import JobSelection, jobs_on
from zoowatch.zoo.analysis.verdicts.signatures import signature_of
from zoowatch.zoo.config import ModelSettings, load_config
from zoowatch.zoo.config.pipelines import find_pipeline
from zoowatch.zoo.models.model import Source, identify
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.support.hashing import digest

CONFIG = """
    [compilers.acme]
    runner = "tvm"
    repo = "acme"
    build = ["make"]
    native = ["src"]
    outputs = ["out/*.so"]
    ignore = ["docs"]
    env = { PYTHONPATH = "{checkout}/python" }

    [compilers.toy]
    runner = "adapter.py:Toy"

    [pipelines.mine]
    passes = ["relax.transform.FoldConstant", "own.py:make", "acme.passes:make"]
    patterns = "acme"
    opt_level = 1
"""
ADAPTER = """from zoowatch_probe.adapter import Adapter
class Toy(Adapter):
    module = "toy"
    load = compile = bind = None
"""


@pytest.fixture
def config(project):
    project.write("own.py", "def make(): ...\n")
    project.write("adapter.py", ADAPTER)
    return load_config(project.write("zoowatch.toml", CONFIG))


@pytest.fixture
def commit(project, config, monkeypatch):
    monkeypatch.setattr(commits, "platform_name", lambda: "linux-x86_64")
    monkeypatch.setattr(CommitPackages, "python_version", "3.11")
    monkeypatch.setattr(CommitPackages, "pins", lambda *_: ["numpy==2.0.0"])
    files = {"src/a.c": "int a;\n", "python/a.py": "a = 1\n", "docs/a.md": "A\n"}
    made = Repo(project.folder / "acme").commit("first", files)
    return Catalog(config, print).commits("acme").resolve(made)


def test_a_commits_build(commit):
    assert commit.build.id == "68f91f338c036d6fc11a8712dc09339e"
    assert commit.build.shares == "bc81072058b9439e69fc8bf4d92da67b"


@pytest.mark.probe
def test_an_installed_build(project, config, monkeypatch):
    origin = project.write("site/toy/__init__.py", "__version__ = '1'\n")
    survey = {"python": "3.11.7", "platform": "linux-x86_64", "packages": {"toy": "1"}}
    survey |= {"origin": str(origin), "import_path": [str(origin.parents[1])]}
    monkeypatch.setattr(examine, "_survey", lambda *_: survey)
    compiler = Catalog(config, print).compiler("toy")
    interpreter = Interpreter(sys.executable, {"PYTHONPATH": str(origin.parents[1])})
    assert examine.examine(compiler, interpreter).build_id == "63269dfe63fbafb1c968da0cf6380bb5"
    of_a_release = replace(interpreter, homes=[origin.parents[1]])
    assert examine.examine(compiler, of_a_release).build_id == "6042819e796d6b1f569484c63f9d5a2f"
    assert compiler.adapter.id == "Toy 09a5ddf6ef78"


def test_jobs(project, config, commit):
    tuned = ModelSettings(rtol=0.1, timeout=5, seed=3, shapes={"x": [1, 2]})
    models = [
        identify(Source("a", project.write("a.relay", "def @main() {}\n"))),
        identify(Source("b", project.write("b.relax", "module = 1\n"), settings=tuned)),
        identify(Source("c", project.write("c.py", "import own\n"))),
    ]
    pipelines = [find_pipeline(name, config) for name in ("default", "composite", "xla", "mine")]
    jobs = jobs_on(commit, models, pipelines, JobSelection(), config)
    assert jobs[0].pairing == "2bb3b26b0baa118401565646ff34a4a3"
    assert jobs[0].shares == "ffdaf6d6b73a0f613a3d2c5fbe388b08"
    assert [job.key for job in jobs] == [
        "eaf554df858199ac8a0c4c6d3ab0d2f7",
        "86fa4f626543fc458f40142421c46042",
        "e073e13bb16f5a9c216f28ea8c58b18a",
        "8a2d7c25b7884cad6fd43e1d4e01f82c",
        "9cb1883efe28e07d54f334daadfb12e3",
        "78866299de01ddcc4632c0f4916b1a20",
        "0bd207cf8f2185f0abdecf1b015255bd",
        "43271d6507c3ffb9e99e4301b97f40fa",
        "f4dd716e9f0345855495acce9de9d9c1",
    ]


def test_adapters(config):
    names = ("tvm", "tvm-relax", "tensorflow", "armnn")
    runners = [Catalog(config, print).compiler(name).adapter for name in names]
    assert [(each.name, each.id) for each in runners] == [
        ("tvm", "tvm 3"),
        ("tvm-relax", "tvm 3"),
        ("tensorflow", "tensorflow 3"),
        ("armnn", "armnn 1"),
    ]


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        (
            "38eab01095ce",
            "InternalError: Var lv12 is not defined at <root>.functions[I.GlobalVar('main')]",
        ),
        (
            "df745f2c347b",
            "TVMError: cannot add R.add(lv1, R.const(2, 'float32')) to gv_3, in /a/b/c.cc:12",
        ),
        (
            "8612370e9428",
            "Check failed: alloc2 of shape [1, 32] at 0x7f3a free_var %x: Tensor[(1), int8];",
        ),
        ("924f16ba5c74", "DataflowVar x2 was used in conv2d1 before GlobalVar main has float16 v3"),
        (
            "7e6a89198adc",
            "KeyError: 'Conv_3' in Node 'layer.1' for operator 'MAX_POOL_2D' CallNode(Op(add))",
        ),
    ],
)
def test_signatures(message, expected):
    failure = Attempt("", Outcome.ERROR, "codegen", "relax.FuseOps", message)
    assert digest(signature_of(failure))[:12] == expected

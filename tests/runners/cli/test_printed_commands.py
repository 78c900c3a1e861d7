"""Each command that a page, the terminal or a report prints is collected, and run as printed."""

import re
import shlex
import shutil

import pytest
from streamlit.testing.v1 import AppTest

from tests.support import models
from tests.support.drawn_pages import one_page
from tests.support.history import TINY, Repo, python_config, save_models
from tests.support.project import ROOT, Project
from zoowatch.zoo.store.exchange import viewing

PRINTED = re.compile(r"(?:: `?|^)zoowatch (\w[^`\n]*)", re.MULTILINE)
# Its inspections have a fingerprint and no IR, and it can leave no pass out.
OPAQUE = """
import numpy as np
from zoowatch_probe.adapter import Adapter, Program
from zoowatch_probe.trace import Inspection

class Opaque(Adapter):
    module = "numpy"
    def load(self, model):
        with self.trace.running("Parse", lambda: Inspection({}, "1")):
            pass
    def compile(self, module, runnable):
        with self.trace.running("Lower", lambda: Inspection({}, "2")):
            pass
    def bind(self, compiled, inputs, names):
        return Program(lambda: inputs)
"""


def commands_in(text):
    return [shlex.split(line) for line in dict.fromkeys(PRINTED.findall(text))]


def on_page(name, store, config="", **query):
    read = viewing(store) if store.is_dir() else store
    source = "zoowatch", str(read), str(store), str(config)
    app = AppTest.from_function(one_page, args=(name, *source), default_timeout=120)
    app.query_params.update(query)
    assert not app.run().exception
    return commands_in("\n".join(block.value for block in app.code))


def on_job_page(job, store, config=""):
    names = {name: job[name] for name in ("model", "build", "pipeline", "target")}
    return on_page("job", store, config, **names)


def paste(project, commands):
    """Run `commands` but for `ack`, which waits for a reason. Return what each printed."""
    said = {}
    for words in commands:
        if words[0] != "ack":
            said[words[0]] = project.zoowatch(*words).stdout
    return said


def names_of(commands):
    return [words[0] for words in commands]


@pytest.mark.probe
@pytest.mark.index
def test_on_a_compiler_with_ir_every_command_is_printed_and_works(project, tmp_path_factory):
    repo = Repo(project.folder / "acme")
    repo.python("good")
    wrong = repo.passes().replace("return module\n", 'return module.replace("relu", "abs")\n')
    repo.commit("bad", {"python/acme_passes.py": wrong})
    config = project.write("my zoo.toml", python_config())
    store = project.folder / "my results.duckdb"
    save_models(project.folder / "my [models]", "Relu", "Tanh")
    flags = ["--config", config, "--store", store]
    builds = ["--build", repo.spec("good"), "--build", repo.spec("bad")]
    project.zoowatch("run", "my [models]", "--pipeline", "acme", *builds, *flags)
    (entry,) = project.json("report", *flags)["regressions"]
    elsewhere = Project(tmp_path_factory.mktemp("elsewhere"))

    shown = commands_in(elsewhere.zoowatch("show", entry["id"], *flags).stdout)
    assert names_of(shown) == ["run", "bisect", "blame", "ack", "ir"]
    assert on_page("regression", store, config, id=entry["id"]) == shown[:4]
    in_a_comment = commands_in(project.zoowatch("report", *flags).stdout)
    assert names_of(in_a_comment) == names_of(shown[:4])
    assert str(project.folder) not in str(in_a_comment)

    # A reader's clone lacks the store, and so the id, until the regression is reproduced.
    reproduce, bisect, *_ = in_a_comment
    store.rename(aside := project.folder / "aside")
    assert "command to reproduce" in project.zoowatch(*bisect, expect=2).stderr
    assert not store.exists()
    assert entry["id"] in project.zoowatch(*reproduce).stdout
    aside.rename(store)

    said = paste(elsewhere, shown)
    assert "1 regression" in said["run"] and "PR 101" in said["bisect"]
    assert said["blame"].startswith("acme.Rewrite") and "+abs" in said["ir"]
    assert not elsewhere.store.exists()
    after = commands_in(elsewhere.zoowatch("show", entry["id"], *flags).stdout)
    assert names_of(after) == ["run", "ack", "ir"]

    elsewhere.zoowatch("export", "shared", "--share", *flags)
    elsewhere.zoowatch("import", "shared")
    assert names_of(on_page("regression", elsewhere.store, config, id=entry["id"])) == ["ack"]


@pytest.mark.probe
def test_an_adapter_that_shows_no_ir_and_leaves_no_pass_out_is_offered_neither(project):
    project.write("opaque.py", OPAQUE)
    config = project.write("zoowatch.toml", 'compilers.opaque.runner = "opaque.py:Opaque"')
    save_models(project.folder, "Relu")
    job = project.run("relu.onnx", "--build", "opaque@installed")["relu"]
    assert job["outcome"] == "mismatch"
    assert on_job_page(job, project.store, config) == []
    assert "There is no IR to print" in project.zoowatch("ir", "relu", expect=3).stderr
    assert "No single pass" in project.zoowatch("blame", "relu", expect=3).stdout


@pytest.mark.probe
def test_a_scripts_wrong_answer_is_offered_no_blame_and_blame_says_why(project):
    config = project.write("zoowatch.toml", f'compilers.tiny.runner = "{TINY.runner}"')
    project.write("check.py", "assert 1 == 2")
    job = project.run("check.py", "--build", "tiny@installed")["check"]
    assert job["outcome"] == "mismatch" and on_job_page(job, project.store, config) == []
    assert "A script runs passes" in project.zoowatch("blame", "check", expect=3).stdout


def ceiled_pool(g):
    """Releases differ in how they average a last window that overhangs the padding."""
    sizes = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    x = g.input("x", [1, 1, 6, 6])
    return [g.op("AveragePool", x, ceil_mode=1, count_include_pad=1, **sizes)]


@pytest.mark.probe
@pytest.mark.index
def test_on_onnx_runtime_only_what_works_is_printed(project):
    old, new = "onnxruntime@1.20.1", "onnxruntime@installed"
    models.save(project.folder / "pool.onnx", ceiled_pool)
    wrong, _ = project.json("run", "pool.onnx", "--build", old, "--build", new)["results"]
    assert wrong["outcome"] == "mismatch"
    assert on_job_page(wrong, project.store) == []

    (entry,) = project.json("report", new, old)["regressions"]
    printed = on_page("regression", project.store, id=entry["id"])
    assert names_of(printed) == ["run", "ack"]
    assert "1 regression" in paste(project, printed)["run"]
    assert "that compiler shows none" in project.zoowatch("ir", entry["id"], expect=3).stderr

    reduced = project.session().reduce(entry["id"])
    assert (reduced.bad, reduced.good, reduced.reproduces) == (old, new, True)
    assert (project.store.parent / "bundles" / entry["id"] / "repro.py").exists()


def test_an_export_offers_nothing_that_writes_and_each_writer_says_how_to_import_it(project):
    export = shutil.copytree(ROOT / "data/examples/dynamic_range", project.folder / "an export")
    config = project.write("zoowatch.toml", 'compilers.tvm.repo = "tvm"')
    flags = ["--store", export]
    entry = project.json("report", *flags)["regressions"][0]
    assert entry["reproduce"] is entry["ack"] is None
    shown = project.zoowatch("show", entry["id"], *flags).stdout
    assert "PR 20109" in shown and "An export is only read" in shown and not commands_in(shown)
    assert on_page("regression", export, config, id=entry["id"]) == []
    assert on_page("scoreboard", export, config) == []

    files = sorted(project.folder.rglob("*"))
    writers = [[name, entry["id"]] for name in ("run", "bisect", "reduce", "blame", "ir")]
    writers += [["ack", entry["id"], "--reason", "Later"], ["prune"], ["import", export]]
    for words in writers:
        refusal = project.zoowatch(*words, *flags, expect=2).stderr
        assert "is an export, which is only read" in refusal
    assert sorted(project.folder.rglob("*")) == files

    (importing,) = commands_in(refusal)
    project.zoowatch(*importing)
    project.zoowatch("ack", entry["id"], "--reason", "Later", *importing[-2:])
    assert not project.store.exists()

from dataclasses import replace

import pytest

from tests.support import models
from zoowatch.zoo.config import Config, Limits, ModelSettings, load_config
from zoowatch.zoo.config.pipelines import find_pipeline
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.model import Source, identify
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.support.errors import UserError


def job_for(path, name="net", **settings):
    model = identify(Source(name, path, settings=ModelSettings(**settings)))
    build = Build("one", "tvm@1", "tvm", "release")
    return Job(model, build, find_pipeline("default", Config()), "llvm", Limits(), "tvm 1")


def test_the_key_covers_what_can_change_a_result_and_no_name(tmp_path):
    path = models.save_with_external_data(tmp_path / "net.onnx")
    job = job_for(path)
    other_build = replace(job, build=replace(job.build, id="two"))
    variants = [
        job,
        other_build,
        replace(job, target="c"),
        replace(job, adapter="tvm 2"),
        replace(job, limits=Limits(timeout=1)),
        replace(job, pipeline=find_pipeline("composite", Config())),
        *(job_for(path, **{key: 1}) for key in ("rtol", "atol", "seed", "dynamic")),
    ]
    assert len({each.key for each in variants}) == len(variants)
    assert other_build.pairing == job.pairing
    assert job_for(path, timeout=1).identity == job.identity == job.pairing
    assert job_for(path, atol=1).identity != job.identity
    assert job_for(path, "renamed", tags=["new"]).key == job.key

    (tmp_path / "weights.bin").write_bytes(bytes(9999))
    assert job_for(path).key != job.key


def test_a_pipeline_is_its_source_with_what_that_imports(project):
    config = load_config(project.write("zoowatch.toml", "pipelines.mine.passes = ['a.py:make']"))
    project.write("a.py", "import os\nfrom b import make")
    seen = set()
    files = {
        "b.py": "import c\nfrom loose import part",
        "c/__init__.py": "",
        "c/deep.py": "x = 1",
        "loose/part.py": "reads, writes = 'table.json', 'calls.log'",
        "loose/table.json": "{}",
    }
    for name, text in files.items():
        project.write(name, text)
        seen.add(find_pipeline("mine", config).id)
    project.write("unrelated.py", "x = 1")
    project.write("loose/calls.log", "one")
    seen.add(find_pipeline("mine", config).id)
    assert len(seen) == len(files)


def test_a_pass_runs_again_after_any_edit_to_its_folder_and_is_still_the_same_job(project):
    config = "pipelines.mine.passes = ['passes/a.py:make']"
    config = load_config(project.write("zoowatch.toml", config))
    project.write("passes/a.py", "def make(): ...")
    plain = job_for(project.write("net.relay", ""))

    def job_after(name):
        project.write(name, "1")
        return replace(plain, pipeline=find_pipeline("mine", config))

    first = job_after("notes.txt")
    assert job_after("passes/__pycache__/a.pyc").key == first.key
    assert job_after("passes/results.duckdb").key == first.key
    edited = job_after("passes/tables/tiles.csv")
    assert edited.key != first.key and edited.pairing == first.pairing


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("absent.py:make", "does not exist"),
        ("broken.py:make", "not valid Python"),
        ("broken.py", "FILE.py:FUNCTION"),
        ("relax.transform.FuseOps(2)", "one that takes arguments"),
    ],
)
def test_a_step_that_cannot_work_is_refused_before_any_job(project, step, cause):
    project.write("broken.py", "def make(:")
    config = load_config(project.write("zoowatch.toml", f"pipelines.mine.passes = ['{step}']"))
    with pytest.raises(UserError, match=cause):
        find_pipeline("mine", config)

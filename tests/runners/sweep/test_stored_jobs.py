"""What a command takes from the store when the user leaves it open."""

from tests.support.records import add_result
from zoowatch.runners.cli import terminal
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.stored_jobs import likeliest_build, with_stored_jobs
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import Config
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.specs import parse_spec


def test_releases_are_matched_by_their_versions_and_not_their_letters(project):
    workspace = Workspace(Config(), project.store, terminal)
    for version, letter in {"0.25.0": "P", "0.25.0.post1": "M", "0.26.0": "P"}.items():
        build = Build(version, f"tvm@{version}", "tvm", "release")
        workspace.store.put({"builds": [vars(build)]})
        job = {"build": build.label, "build_id": version, "origin": "qnn", "pipeline": "composite"}
        add_result(workspace.store, "net", version, letter, job=job)
    workspace.store.ingest()

    wanted = with_stored_jobs(
        JobSelection(), [parse_spec("tvm@0.26")], workspace.store, workspace.config
    )
    assert (wanted.models, wanted.pipelines) == (["qnn"], ["composite"])
    assert likeliest_build(workspace, "net", None, other_than="tvm@0.25.0") == "tvm@0.25.0.post1"


def test_a_model_is_not_tried_on_a_target_that_only_another_ran_on(project):
    workspace = Workspace(Config(), project.store, terminal)
    build = Build("1", "tvm@0.26.0", "tvm", "release")
    workspace.store.put({"builds": [vars(build)]})
    for model, target in [("net", "llvm"), ("kernel", "cuda"), ("kernel", "metal")]:
        job = {"build": build.label, "build_id": "1", "target": target}
        add_result(workspace.store, model, "1", "P", version=target, job=job)
    workspace.store.ingest()

    ends = [parse_spec(build.label)]
    wanted = with_stored_jobs(JobSelection(), ends, workspace.store, workspace.config)
    assert not wanted.targets
    assert wanted.stored_targets == {"kernel": ["cuda", "metal"], "net": ["llvm"]}

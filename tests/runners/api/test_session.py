"""`import zoowatch`, as a program, a test or a thread uses it."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import zoowatch
from tests.support.history import Repo, python_config, save_models
from tests.support.network import LOOPBACK, addresses_in, traced
from tests.support.project import INSTALLED, SharedProject

pytestmark = pytest.mark.api_on_ray

TWICE = """
import json, os, signal, sys
import ray  # Too early for it to see zoowatch's variables.
import zoowatch

def state():
    return dict(os.environ), [signal.getsignal(n) for n in signal.valid_signals()], sys.stdout

before = state()
for model, build in [("relu.onnx", "tvm@installed"), ("tanh.onnx", "acme@git:main")]:
    with zoowatch.Session() as session:
        print(session.run([model], builds=[build]).results[0].outcome)
    assert state() == before
"""


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("api"))
    project.repo = repo = Repo(project.folder / "acme")
    repo.python("good")
    repo.python("bad", tanh="ill-typed")
    repo.python("later")
    project.write("zoowatch.toml", python_config(repo.folder.as_uri()) + 'models.zoo.path = "zoo"')
    save_models(project.folder / "zoo", "Relu", "Tanh")
    project.ends = repo.spec("good"), repo.spec("later")
    project.first = project.session().run(builds=project.ends, pipelines="acme")
    return project


def has_the_keys(result, document):
    if isinstance(document, list):
        return all(has_the_keys(*pair) for pair in zip(result, document, strict=True))
    if isinstance(document, dict) and not isinstance(result, dict):
        return all(has_the_keys(getattr(result, key), value) for key, value in document.items())
    return result == document


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_results_attributes_are_the_keys_of_the_commands_json(acme):
    session, (old, new) = acme.session(), acme.ends
    assert [each.outcome for each in acme.first.results] == ["pass"] * 3 + ["ill-typed"]
    again = session.run(builds=acme.ends, pipelines=["acme"])
    flags = ["--build", old, "--build", new, "--pipeline", "acme"]
    assert again.as_json() == acme.json("run", *flags) and again.results[0].cached

    search = session.bisect(good=old, bad=new)
    assert (search.exit_status, search.culprits[0].pr) == (0, 101)
    diff, report = session.diff(old, new), session.report(old, new)
    assert (diff.exit_status, diff.regressions[0].pass_name) == (1, "acme.Rewrite")
    assert diff.as_json() == acme.json("diff", old, new, expect=1)
    assert report.as_markdown() == acme.zoowatch("report", old, new).stdout
    for result in (again, search, diff, report):
        assert has_the_keys(result, json.loads(json.dumps(result.as_json())))


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_threads_take_turns_and_a_users_adapter_has_a_pipeline_and_a_reproducer(acme):
    session, build = acme.session(), acme.ends[0]
    before = dict(os.environ), signal.getsignal(signal.SIGTERM)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(session.run, "zoo", build, pipelines="reckless")
        options = {"bad": build, "pipeline": "reckless", "out": acme.folder / "bug"}
        reduced = pool.submit(session.reduce, acme.folder / "zoo/relu.onnx", **options).result()
    assert [each.outcome for each in run.result().results] == ["mismatch", "pass"]
    assert (reduced.pass_name, reduced.reproduces, reduced.exit_status) == ("reckless", True, 0)
    assert has_the_keys(reduced, reduced.as_json())
    assert (dict(os.environ), signal.getsignal(signal.SIGTERM)) == before


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_an_interrupt_inside_rays_start_spoils_no_later_call(acme, monkeypatch):
    import ray._private.worker as inner

    def interrupted(*arguments, start=inner.ray._raylet.CoreWorker):
        monkeypatch.undo()
        made = start(*arguments)
        signal.raise_signal(signal.SIGINT)
        return made

    monkeypatch.setattr(inner.ray._raylet, "CoreWorker", interrupted)
    # A shell starts a background job with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            acme.session().run(None, acme.ends[0])
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert acme.session().run(None, acme.ends[0]).exit_status == 0


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_process_with_a_ray_of_its_own_is_told_what_to_do(acme, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: True)
    with pytest.raises(zoowatch.UserError, match="shutdown"):
        acme.session().run(None, acme.ends[1], rerun=True)


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_each_call_sees_the_branch_as_it_is_now(acme):
    session = acme.session()
    assert session.diff(acme.ends[0], "acme@git:main").new == acme.ends[1]
    acme.repo.git("reset", "-q", "--hard", acme.repo.ids["good"])
    try:
        assert session.diff(acme.ends[0], "acme@git:main").new == acme.ends[0]
    finally:
        acme.repo.git("reset", "-q", "--hard", acme.repo.ids["later"])


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
@pytest.mark.system
def test_twice_in_a_process_that_has_imported_ray_it_stays_on_loopback_and_leaves_no_trace(project):
    Repo(project.folder / "acme").python("start")
    project.write("zoowatch.toml", python_config())
    save_models(project.folder, "Relu", "Tanh")
    log = project.folder / "calls.log"
    done = project.zoowatch("-c", TWICE, program=(*traced(log)[:-1], sys.executable))
    assert done.stdout == "pass\npass\n" and addresses_in(log) <= LOOPBACK
    assert addresses_in(log) and not project.processes()


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: zoowatch.Session(jobs=0), "jobs takes a whole number above zero"),
        (lambda _: zoowatch.Session("absent.toml"), "Cannot read the config"),
        (lambda session: session.run(builds="acme"), "acme"),
        (lambda session: session.run(pipelines="reckles"), "Did you mean 'reckless'"),
        (lambda session: session.watch(follow="acme", budget="soon"), "a time above zero"),
        (lambda session: session.sql("DROP VIEW results"), "SELECT"),
    ],
)
def test_bad_input_raises(acme, call, cause):
    with pytest.raises(zoowatch.UserError, match=cause):
        call(acme.session())


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_verbose_logs_the_steps_before_or_after_the_commands_name(acme):
    arguments = ["run", "--build", acme.ends[0], "--pipeline", "acme"]
    for words in (["-v", *arguments], [*arguments, "--verbose"]):
        assert "zoowatch.sweep: 2 jobs are known" in acme.zoowatch(*words, program=INSTALLED).stderr
    assert "zoowatch.sweep" not in acme.zoowatch(*arguments).stderr


def test_importing_it_loads_no_ray_and_no_compiler():
    code = "import sys, zoowatch; print({'ray', 'tvm', 'onnx', 'scipy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

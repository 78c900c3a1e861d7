import gc
import os
import pickle
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.support.empty_store import copying_an_empty_store
from tests.support.in_process import without_ray
from tests.support.light_ray import without_helpers
from tests.support.project import INSTALLED, ROOT, Project, SharedProject
from zoowatch.runners.bisect import tester
from zoowatch.runners.cluster import probes
from zoowatch.zoo.store import connections

pytest_plugins = ["pytester", "tests.support.needs", "tests.support.allocator"]

# On stores this small, more threads only spin.
connections._SETTINGS["threads"] = 1
gc.set_threshold(50_000)  # As the command does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Packages are installed without bytecode, so the first import has to keep what it compiles.
os.environ["PYTHONDONTWRITEBYTECODE"] = ""
sys.dont_write_bytecode = False
# As a URL, because uv splits this variable at spaces.
os.environ["UV_CONSTRAINT"] = (ROOT / "tests/constraints.txt").as_uri()

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers end together."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """What a test changes in a project that it shares, no later test sees."""
    with ExitStack() as stack:
        for value in item.funcargs.values():
            if isinstance(value, SharedProject):
                stack.enter_context(value.undoing_changes())
        return (yield)


def shared_folder(tmp_path_factory):
    """The temporary folder that all the workers of this run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One cache for all tests, so that each release is installed once; never the user's."""
    folder = shared_folder(tmp_path_factory) / "cache é"
    folder = Path(os.environ.get("ZOOWATCH_TEST_CACHE", folder))  # To keep it between runs.
    folder.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOOWATCH_CACHE", str(folder))
        patch.setenv("CCACHE_DIR", str(shared_folder(tmp_path_factory) / "ccache"))
        patch.setenv("ZOOWATCH_CONFIRM", "no")  # The tests of latency ask for it.
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.delenv("ZOOWATCH_STORE", raising=False)
        yield folder


@pytest.fixture(scope="session", autouse=True)
def quick_stores(tmp_path_factory):
    with copying_an_empty_store(tmp_path_factory.mktemp("store")):
        yield


@pytest.fixture(scope="session", autouse=True)
def own_machine(tmp_path_factory):
    """Timing has the machine alone. In this process, that must not stop the other workers' jobs."""
    folder = tmp_path_factory.mktemp("machine")
    with mock.patch.object(probes, "cache_folder", lambda: folder):
        yield


@pytest.fixture
def one_rerun(monkeypatch):
    """For slow jobs that are not flaky. The tests of `bisect` have all the reruns."""
    monkeypatch.setattr(tester, "RERUNS", 1)


@pytest.fixture(autouse=True)
def empty_cache_for_logic(request, monkeypatch, tmp_path_factory):
    """Else what another test has cached could spare it the probe or the index that it needs."""
    if request.node.get_closest_marker("logic"):
        monkeypatch.setenv("ZOOWATCH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module", autouse=True)
def in_process(request):
    """Commands run in this process, and without Ray unless the module is marked `api_on_ray`."""
    Project.in_process = True
    Project.light_ray = not request.node.get_closest_marker("whole_ray")
    with without_helpers() if request.node.get_closest_marker("api_on_ray") else without_ray():
        yield


@pytest.fixture(scope="module", autouse=True)
def jobs_at_once(request):
    """One job at a time, as other tests fill the cores, unless the module is marked `two_jobs`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOOWATCH_JOBS", "2" if request.node.get_closest_marker("two_jobs") else "1")
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def releases(tmp_path_factory):
    """A project in which a part of the smoke suite has run on two real releases."""
    project = Project(tmp_path_factory.mktemp("copy-of-releases"))
    models = ["qdq_conv_chain", "split_conv_conflict", "recurrent_lstm", "keras_cnn_int8"]
    project.arguments = [
        *(f"smoke:{name}" for name in models),
        *["--build", "tvm@0.25.0.post1", "--build", "tvm@0.26.0"],
        *["--pipeline", "default", "--pipeline", "composite"],
    ]
    first = Project(shared_folder(tmp_path_factory) / "releases")
    note = first.folder / "first-run.pickle"
    with FileLock(f"{note}.lock"):  # It runs once for all workers, and each test gets a copy.
        if not note.exists():
            done = first.zoowatch("run", *project.arguments, "--jobs", "1", program=INSTALLED)
            note.write_bytes(pickle.dumps(done))
    shutil.copytree(first.store.parent, project.store.parent)
    project.first_run = pickle.loads(note.read_bytes())
    return project

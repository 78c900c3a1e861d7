import os
import pickle
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.support.in_process import without_ray
from tests.support.project import INSTALLED, ROOT, Project
from zoowatch.zoo.store import database

# On stores this small, more threads only spin.
database._SETTINGS["threads"] = 1
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Packages are installed without bytecode, so the first import has to keep what it compiles.
os.environ["PYTHONDONTWRITEBYTECODE"] = ""
sys.dont_write_bytecode = False
# As a URL, because uv splits this variable at spaces.
os.environ["UV_CONSTRAINT"] = (ROOT / "tests/constraints.txt").as_uri()

LONGEST = {
    "suites",
    "test_manual",
    "test_guides",
    "adapters",
    "reduce",
    "test_relay",
    "dashboard",
    "cluster",
    "test_suites",
}
# These are about jobs side by side. The rest run one at a time, as other tests fill the cores.
PARALLEL = {"cluster", "latency"}

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def names(test):
    return {test.path.parent.name, test.path.stem}


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers end together."""
    items.sort(key=lambda item: not names(item) & LONGEST)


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
        patch.setenv("ZOOWATCH_CONFIRM", "no")  # The tests of latency ask for it.
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.delenv("ZOOWATCH_STORE", raising=False)
        yield folder


@pytest.fixture(scope="module", autouse=True)
def in_process(request):
    """The tests of the API are about a real Ray in this process."""
    Project.in_process = True
    with nullcontext() if "api" in names(request) else without_ray():
        yield


@pytest.fixture(scope="module", autouse=True)
def jobs_at_once(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOOWATCH_JOBS", "2" if names(request) & PARALLEL else "1")
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def releases(cache, tmp_path_factory):
    """A project in which a part of the smoke suite has run on two real releases."""
    project = Project(shared_folder(tmp_path_factory) / "releases")
    models = ["qdq_conv_chain", "split_conv_conflict", "recurrent_lstm", "keras_cnn_int8"]
    project.arguments = [
        *(f"smoke:{name}" for name in models),
        *["--build", "tvm@0.25.0.post1", "--build", "tvm@0.26.0"],
        *["--pipeline", "default", "--pipeline", "composite"],
    ]
    note = project.folder / "first-run.pickle"
    with FileLock(f"{note}.lock"):  # Once for all workers.
        if not note.exists():
            done = project.zoowatch("run", *project.arguments, "--jobs", "1", program=INSTALLED)
            note.write_bytes(pickle.dumps(done))
    project.first_run = pickle.loads(note.read_bytes())
    return project

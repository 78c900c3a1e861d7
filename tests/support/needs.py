"""A pytest plugin: the marks that say what a test needs, and a guard for the tests with none."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.guard import sitecustomize as guard
from zoowatch.runners.host.supervisor import Probe

NEEDS = {
    "probe": "starts a probe, or asks one that is running",
    "ray": "starts Ray",
    "index": "runs uv, to install releases or other packages from the index",
    "browser": "starts the browser",
    "system": "needs a system package other than git and the browser",
}


def pytest_configure(config):
    for name, meaning in NEEDS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    config.addinivalue_line("markers", "logic: given to each test that has none of those marks")


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses.
def pytest_collection_modifyitems(items):
    for item in items:
        if not any(item.get_closest_marker(name) for name in NEEDS):
            item.add_marker("logic")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    with guarded(item):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with guarded(item):
        return (yield)


@contextmanager
def guarded(item):
    """Fail a test of logic that needs more, even if the product catches the guard's error."""
    if not item.get_closest_marker("logic"):
        yield
        return
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        log = Path(folder, "refused")
        log.touch()
        patch.setenv(guard.LOG, str(log))
        patch.setenv("PYTHONPATH", str(Path(guard.__file__).parent), prepend=os.pathsep)
        # An earlier test may have left a probe loaded.
        patch.setattr(Probe, "ask", lambda *_, **__: guard.refuse_in_logic("probe"))
        try:
            yield
        finally:
            if needs := sorted(set(log.read_text().split())):
                marks = " and ".join(f"pytest.mark.{need}" for need in needs)
                pytest.fail(f"This is no test of logic. It needs {marks}.")

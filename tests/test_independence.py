"""The suite's own rules: a test of logic starts nothing heavy, and leaves nothing to the next."""

from tests.support.project import ROOT, SharedProject

TESTS = """
import contextlib, subprocess, sys
import pytest
from tests.support.browser import chromium
from tests.support.project import system_program
from zoowatch.runners.builds.packages.uv import uv
from zoowatch.runners.cluster.embedded import embedded_ray
from zoowatch.runners.host.supervisor import Launch, Probe
from zoowatch_probe.protocol import Options

def start_probe(): Probe(Launch(sys.executable, Options("job.service")))

@pytest.fixture(scope="module")
def probe(): start_probe()

def test_plain(): subprocess.run([system_program("git"), "--version"], check=True)
def test_probe(): start_probe()
def test_fixture(probe): pass
def test_loaded(): Probe.ask(None, None, 1, 1)
def test_caught():
    with contextlib.suppress(Exception): start_probe()
def test_child():
    subprocess.run([sys.executable, "-c", f"import {__name__} as it; it.start_probe()"])
def test_ray():
    with embedded_ray(1, {}): pass
def test_browser():
    with chromium(): pass
def test_index(): uv("--version")
def test_system(): system_program("sh")

@pytest.mark.system
def test_marked(): system_program("sh")
"""


def test_a_test_of_logic_fails_if_it_needs_more(pytester, monkeypatch):
    pytester.makepyfile(test_inner=TESTS)
    flags = ["-p", "tests.support.needs", "--disable-plugin-autoload", "-rA", "-vv"]
    with monkeypatch.context() as patch:  # Undone any later, it would bring the guard back.
        patch.setenv("PYTHONPATH", str(ROOT))
        patch.delenv("ZOOWATCH_TEST_REFUSED")  # The guard of this very test.
        result = pytester.runpytest_subprocess(*flags)
    result.assert_outcomes(passed=2, failed=8, errors=1)
    needs = dict.fromkeys(["probe", "fixture", "loaded", "caught", "child"], "probe")
    needs |= {need: need for need in ["ray", "browser", "index", "system"]}
    for test, need in needs.items():
        result.stdout.fnmatch_lines(f"*::test_{test} - Failed: * It needs pytest.mark.{need}.")


def test_what_a_test_changes_in_a_shared_project_is_undone(tmp_path):
    project = SharedProject(tmp_path / "project")
    edited, removed = project.write("a/edited", "before"), project.write("removed", "")
    with project.undoing_changes():
        edited.write_text("after")
        removed.unlink()
        added = project.write("a/added", "")
    assert edited.read_text() == "before" and removed.exists() and not added.exists()

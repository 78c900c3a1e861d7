"""The benchmark undone_fixes, on a made-up history of a package that is also called tvm."""

from contextlib import closing

import pytest

from tests.benchmarks.undone_fixes import upstream
from tests.benchmarks.undone_fixes.__main__ import RELEASED, name_without, try_fixes
from tests.benchmarks.undone_fixes.fixes import copy_of, fixes_in
from tests.benchmarks.undone_fixes.steering import Change, candidates
from tests.support.history import Repo, save_models
from tests.support.python_frontend import write_adapter
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.reporter import LogReporter
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import CompilerSettings, Config

FILE = "relax/frontend/onnx/onnx_frontend.py"
FIRST = {"Relu": "np.abs(x)", "Neg": "0 - x", "Sin": "x", "Exp": "x", "Abs": "x", "Tanh": "x"}


def frontend(bodies):
    text = "def convert(operator):\n    return globals()[operator]()\n"
    for operator, body in bodies.items():
        text += f"\n\ndef {operator}():\n    # {operator}\n    return {body!r}\n    # {operator}\n"
    return text


def check(operator, assertion, mark=""):
    return f"""
import pytest
from tvm.relax.frontend.onnx.onnx_frontend import convert

def test_older():
    assert False

{mark}
def test_new():
    text = convert({operator!r})
    assert {assertion}
"""


@pytest.fixture
def history(project):
    repo = Repo(project.folder / "clone")
    bodies = dict(FIRST)

    def change(operator, body, subject, test=None, **others):
        bodies[operator] = body
        files = {f"python/tvm/{FILE}": frontend(bodies), **others}
        if test:
            older = test.partition("\n\n@")[0].partition("\n\n\ndef test_new")[0] + "\n"
            repo.commit(f"before {subject}", {f"tests/test_{operator}.py": older}, "Add a test")
            files[f"tests/test_{operator}.py"] = test
        repo.commit(subject, files, subject)

    repo.date = "2024-01-01T12:00:00Z"
    repo.commit("start", {"python/tvm/__init__.py": "", f"python/tvm/{FILE}": frontend(bodies)})
    change("Tanh", "np.tanh(x)", "Fix Tanh long ago")
    repo.date = "2026-01-01T12:00:00Z"
    change("Relu", "np.maximum(x, 0)", "Fix Relu", check("Relu", "'maximum' in text"))
    change("Neg", "-x", "[BugFix] Neg", check("Neg", "'-' in text"))
    change("Exp", "np.exp2(x)", "Fix Exp, which a later commit rewrites")
    change("Exp", "np.exp(x)", "Rename a prefix")
    change("Abs", "np.abs(x)", "Fix Abs and a library", **{"src/abs.cc": ""})
    skipped = check("Sin", "text", mark="@pytest.mark.skip")
    change("Sin", "np.sin(x)", "Support Sin\n\nCloses #12", skipped)
    repo.git("tag", "release")
    installed = project.folder / "installed"
    project.write(f"installed/tvm/{FILE}", frontend(bodies))
    project.write("installed/tvm/__init__.py", "")
    change("Tanh", "np.tanh(x + 0)", "Fix Tanh after the release")

    fixes = {fix.subject: fix for fix in fixes_in(repo.folder, "release", 365, installed)}
    folders = {RELEASED: copy_of(installed, project.folder / RELEASED)}
    for fix in fixes.values():
        folders[name_without(fix)] = copy_of(installed, project.folder / name_without(fix), fix)
    return fixes, folders


def test_the_fixes_are_those_of_the_year_that_come_off_the_python_alone(project, history):
    fixes, folders = history
    assert list(fixes) == ["Support Sin", "[BugFix] Neg", "Fix Relu"]
    assert {fix.area for fix in fixes.values()} == {"ONNX"}
    released = (project.folder / "installed/tvm" / FILE).read_text()
    assert "np.maximum(x, 0)" in released
    undone = (folders[name_without(fixes["Fix Relu"])] / "tvm" / FILE).read_text()
    assert undone == released.replace("np.maximum(x, 0)", "np.abs(x)")


def test_only_its_own_tests_passing_without_it_leave_a_fix_out(project, history):
    fixes, folders = history
    tests = upstream.UpstreamTests(project.folder / "clone", "release", project.folder / "work")
    verdicts = {}
    for subject, fix in fixes.items():
        verdicts[subject] = tests.verdict(fix, folders[RELEASED], folders[name_without(fix)])
    assert verdicts == {
        "Fix Relu": upstream.FAIL,
        "[BugFix] Neg": upstream.PASS,
        "Support Sin": upstream.CANNOT_RUN,
    }
    assert tests.verdict(fixes["Fix Relu"], None, None) == upstream.FAIL  # It is kept.


def test_models_on_the_changed_lines_come_first_and_each_path_once():
    change = Change({"a.py": {5}}, {"a.py": {4, 5, 6}}, words={"pad"})
    lines = {
        "in the function": {"a.py": (4, 6)},
        "pad on the line": {"a.py": (4, 5)},
        "its twin": {"a.py": (4, 5)},
        "another path": {"a.py": (4, 5, 6)},
        "pad elsewhere": {"a.py": (9,)},
        "unrelated": {},
    }
    known = ["another path", "pad on the line", "its twin", "in the function"]
    assert candidates(change, lines, {"a.py"}) == known
    assert candidates(change, lines, set()) == [*known, "pad elsewhere", "unrelated"]


@pytest.mark.probe
@pytest.mark.index
def test_only_a_regression_is_a_catch(project, history, capsys):
    fixes, folders = history
    save_models(project.folder / "zoo", "Relu", "Neg", "Tanh")
    runner = write_adapter(project, "tvm", FILE)
    compilers = {}
    for name, folder in folders.items():
        compilers[name] = CompilerSettings(runner=runner, env={"PYTHONPATH": str(folder)})
    wanted = JobSelection([str(project.folder / "zoo")])
    verdicts = [(fix, upstream.NO_TESTS) for fix in fixes.values()]
    verdicts.append((fixes["Fix Relu"], upstream.PASS))
    workspace = Workspace(Config(compilers=compilers), project.store, LogReporter(), confirm=False)
    with closing(workspace):
        try_fixes(workspace, wanted, verdicts, folders, project.folder, effort=100)

    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3] == "missed: no model runs the functions that it changed"
    assert lines[5] == "missed: of 1 candidates, 1 were lowered, 1 differed and 1 were run"
    assert lines[7].startswith("caught by relu: mismatch")
    assert lines[9] == "left out"
    assert lines[-3:-1] == ["ONNX 1 of 3 caught (33%)", "all 1 of 3 caught (33%)"]

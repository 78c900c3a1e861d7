import pytest

from tests.support.project import INSTALLED, SharedProject

pytestmark = [pytest.mark.probe, pytest.mark.ray]

PRELUDE = """
import sys, numpy as np, tvm
from tvm import relax
def failing(name):
    return tvm.transform.module_pass(lambda module, _: 1 / 0, opt_level=0, name=name)
"""
SCRIPTS = {
    "clean": ("open('made.txt', 'w'); sys.exit(0)", "pass", None),
    "with_helper": ("import helper; assert open('data.txt').read() == helper.TEXT", "pass", None),
    "raising": (
        "with tvm.transform.PassContext(3): failing('Mine')(tvm.IRModule())",
        "error",
        "Mine",
    ),
    "catching": ("try: failing('Caught')(tvm.IRModule())\nexcept Exception: pass", "pass", None),
    "catching_then_failing": (
        "try: failing('Caught')(tvm.IRModule())\nexcept Exception: pass\n1 / 0",
        "error",
        None,
    ),
    "comparing": ("np.testing.assert_allclose([1.0], [2.0])", "mismatch", None),
    "only_defining": ("def test_it(): assert np.ones(1) == 2", "mismatch", None),
    "in_a_class": ("class TestIt:\n def test_it(self): assert 1 == 2", "mismatch", None),
    "parametrized": (
        "import pytest\n@pytest.mark.parametrize('n', [1, 0])\ndef test_it(n): 1 / n",
        "error",
        None,
    ),
    "with_tvms_main": (
        "import tvm.testing\ndef test_it(): failing('Mine')(tvm.IRModule())\n"
        "if __name__ == '__main__': tvm.testing.main()",
        "error",
        "Mine",
    ),
    "all_skipped": ("import pytest\ndef test_it(): pytest.skip('no GPU')", "skipped", None),
    "calling_its_test": ("def test_it(n): assert n\ntest_it(1)", "pass", None),
    "in_subfolders": (
        "import os; from more import deep; open(os.path.join('more', 'v.txt'))",
        "pass",
        None,
    ),
    "losing_a_module": ("import numpy.no_longer_there", "error", None),
    "exiting": ("sys.exit(1)", "error", None),
    "not_python": ("def (", "invalid", None),
    "lacking": ("import a_package_that_is_not_installed", "untested", None),
}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("scripts"))
    project.write("helper.py", "TEXT = 'beside'")
    project.write("more/deep.py", "")
    project.write("more/v.txt", "")
    project.write("data.txt", "beside")
    for name, (body, *_) in SCRIPTS.items():
        project.write(f"{name}.py", PRELUDE + body)
    arguments = [*(f"{name}.py" for name in SCRIPTS), "--pipeline=default", "--pipeline=composite"]
    project.results = project.json("run", *arguments, expect=3, program=INSTALLED)["results"]
    return project


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_has_one_job_with_its_outcome_and_pass(scripts, name):
    (result,) = (each for each in scripts.results if each["model"] == name)
    assert (result["outcome"], result["pass"]) == SCRIPTS[name][1:], result["message"]


def test_a_script_writes_nothing_beside_itself(scripts):
    assert not (scripts.folder / "made.txt").exists()

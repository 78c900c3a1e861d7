"""pytest:PATH, and what scripts print."""

import pytest

from tests.support.history import TINY, Repo, python_config
from tests.support.project import INSTALLED, SharedProject
from zoowatch.zoo.analysis.verdicts.printed import steady_lines
from zoowatch.zoo.support.python_files import _files_of_test

pytestmark = pytest.mark.long

CONFTEST = """
    import pytest

    @pytest.fixture
    def two(): return 2
"""
TESTS = """
    import os, unittest, pytest, tvm, onnxruntime

    SEEN = []

    class TestSums:
        @pytest.mark.parametrize("n", [2, 3])
        def test_equal(self, two, n): assert two == n

    class Old(unittest.TestCase):
        def test_old(self): self.assertEqual(1, 2)

    @pytest.fixture
    def leaky():
        yield
        raise OSError("in teardown")

    def test_teardown(leaky): pass
    def test_first(): SEEN.append(1); assert len(SEEN) == 1
    def test_alone(): SEEN.append(1); assert len(SEEN) == 1
    def test_dies(): os.abort()
    def test_hangs(): os.read(os.pipe()[0], 1)
    def test_skips(): pytest.skip("no GPU")

    @pytest.mark.xfail(reason="known")
    def test_known(): assert False

    def test_passes(): tvm.relax.transform.FoldConstant()(tvm.IRModule())
    def test_raises(): tvm.transform.module_pass(lambda *_: 1 / 0, 0, "Mine")(tvm.IRModule())
"""
OUTCOMES = {
    "test_a.py::TestSums::test_equal[2]": "pass",
    "test_a.py::TestSums::test_equal[3]": "mismatch",
    "test_a.py::Old::test_old": "mismatch",
    "test_a.py::test_teardown": "error",
    "test_a.py::test_first": "pass",
    "test_a.py::test_alone": "pass",
    "test_a.py::test_dies": "crash",
    "test_a.py::test_hangs": "timeout",
    "test_a.py::test_skips": "skipped",
    "test_a.py::test_known": "skipped",
    "test_a.py::test_passes": "pass",
    "test_a.py::test_raises": "error",
    "test_broken.py": "error",
    "test_gpu.py": "skipped",
    "test_z.py::test_last": "pass",
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("pytest"))
    project.write("zoowatch.toml", 'models."checks/test_a.py::test_hangs".timeout = 1')
    project.write("conftest.py", CONFTEST)
    project.write("pytest.ini", "[pytest]")
    project.write("checks/test_a.py", TESTS)
    project.write("checks/test_broken.py", "from tvm import no_longer_there")
    project.write("checks/test_gpu.py", "import pytest; pytest.importorskip('no_gpu')")
    project.write("checks/test_z.py", "def test_last(two): pass")
    project.results = project.run("pytest:checks", "--build", "tvm@0.27.0.post1", program=INSTALLED)
    return project


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_each_test_is_a_job_with_pytests_verdict(suite):
    outcomes = {name.removeprefix("checks/"): r["outcome"] for name, r in suite.results.items()}
    assert outcomes == OUTCOMES
    assert not list(suite.folder.rglob("__pycache__")) + list(suite.folder.rglob(".pytest_cache"))


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_failure_is_the_tests_own_exception_and_its_passes_are_checked(suite):
    failed = suite.results["checks/test_a.py::test_raises"]
    assert failed["pass"] == "Mine" and "division by zero" in failed["message"]
    assert suite.results["checks/test_broken.py"]["message"].startswith("ImportError: cannot")
    assert "assert 2 == 3" in suite.results["checks/test_a.py::TestSums::test_equal[3]"]["message"]
    (run,) = suite.sql("FROM passes WHERE model LIKE '%test_passes'")
    assert (run["name"], run["verdict"]) == ("FoldConstant", "ok")


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_one_test_can_be_named_and_an_edit_to_conftest_is_a_new_job(suite):
    arguments = ["pytest:checks/test_a.py::TestSums", "--build", "tvm@0.27.0.post1"]
    assert [each["cached"] for each in suite.run(*arguments).values()] == [True, True]
    suite.write("conftest.py", CONFTEST.replace("return 2", "return 3"))
    assert [each["outcome"] for each in suite.run(*arguments).values()] == ["mismatch", "pass"]
    wrong = suite.zoowatch("run", "pytest:checks/test_z.py::test_lost", *arguments[1:], expect=2)
    assert "test_last" in wrong.stderr


@pytest.mark.probe
@pytest.mark.index
def test_tests_run_from_their_project_and_again_after_an_edit_to_what_they_use(project):
    project.write("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["lib"]')
    test = """
        import pathlib, mine
        def test_it(): assert mine.TEXT == open("tests/golden/one.txt").read()
        def test_all(): assert len([*(pathlib.Path(__file__).parent / "golden").glob("*")]) == 1
    """
    project.write("tests/test_it.py", test)
    project.write("tests/golden/one.txt", "a")

    def outcomes_after(name, text):
        project.write(name, text)
        _files_of_test.cache_clear()  # As for a new process.
        results = project.run("pytest:tests", "--build", "onnxruntime@installed")
        return [each["outcome"] for each in results.values()]

    assert outcomes_after("lib/mine/__init__.py", "TEXT = 'a'") == ["pass", "pass"]
    assert outcomes_after("lib/mine/__init__.py", "TEXT = 'b'") == ["mismatch", "pass"]
    assert outcomes_after("tests/golden/one.txt", "b") == ["pass", "pass"]
    assert outcomes_after("tests/golden/two.txt", "c") == ["pass", "mismatch"]
    project.write("tests/test_it.py", "def test_it(): assert open('le' + 'vel').read() == '1'")
    assert outcomes_after("level", "1") == ["pass"]
    assert outcomes_after("level", "2") == ["mismatch"]


@pytest.mark.probe
@pytest.mark.index
def test_a_file_whose_tests_could_not_be_listed_does_not_pass_in_their_place(project):
    project.write("test_it.py", "import cowsay\ndef test_it(): assert False")
    project.write("zoowatch.toml", 'models."test_it.py".requires = ["cowsay"]')
    (result,) = project.run("pytest:test_it.py", "--build", "onnxruntime@installed").values()
    assert result["outcome"] == "error" and "[compilers.NAME]" in result["message"]


@pytest.mark.probe
@pytest.mark.index
def test_a_script_is_heard_to_its_very_end(project):
    project.write("late.py", "import threading; threading.Timer(0.1, print, ['BAD']).start()")
    project.write("last.py", "import atexit; atexit.register(print, 'BAD')")
    entries = (f'models.{name}.fails_if_it_prints = "BAD"\n' for name in ("late", "last"))
    project.write("zoowatch.toml", "".join(entries))
    results = project.run("late.py", "last.py", "--build", "onnxruntime@installed")
    assert [each["outcome"] for each in results.values()] == ["mismatch"] * 2


@pytest.fixture
def repo(project):
    project.write("zoowatch.toml", python_config(base=TINY))
    return Repo(project.folder / "acme")


def commit(repo, name, gain, tests="test_gain"):
    own = "".join(f"def {each}(): assert acme.GAIN == 1\n" for each in tests.split())
    files = {
        "python/acme.py": f"GAIN = {gain}  # {name}",
        "tests/test_it.py": f"import acme\n{own}",
    }
    repo.commit(name, files)


@pytest.mark.probe
@pytest.mark.index
def test_a_commits_own_tests_are_gated_and_one_is_bisected(project, repo):
    commit(repo, "start", 1, "test_gain test_renamed")
    commit(repo, "rename", 1, "test_gain test_other")
    commit(repo, "culprit", 2, "test_gain test_other")
    commit(repo, "new test", 2, "test_gain test_other test_new")

    def gate(base, head, expect):
        ends = ["--base", repo.spec(base), "--head", repo.spec(head)]
        return project.json("gate", "pytest:{checkout}/tests", *ends, expect=expect)

    assert gate("start", "rename", 0)["verdict"] == "clean"
    (regression,) = gate("culprit", "new test", 1)["regressions"]
    assert regression["models"] == ["tests/test_it.py::test_new"]
    ends = ["--good", repo.spec("start"), "--bad", repo.spec("new test")]
    (culprit,) = project.json("bisect", "tests/test_it.py::test_gain", *ends)["culprits"]
    assert (culprit["pr"], culprit["models"]) == (102, ["tests/test_it.py::test_gain"])


@pytest.mark.probe
@pytest.mark.index
def test_a_run_in_which_every_test_is_skipped_is_not_green(project, repo):
    project.write("test_gpu.py", "import pytest\ndef test_it(): pytest.skip('no GPU')")
    commit(repo, "start", 1)
    commit(repo, "next", 1)
    ends = ["--base", repo.spec("start"), "--head", repo.spec("next")]
    assert project.json("gate", "pytest:test_gpu.py", *ends, expect=3)["verdict"] == "none"


@pytest.mark.probe
@pytest.mark.index
def test_what_a_script_prints_is_kept_compared_and_bisected(project, repo):
    project.write(
        "report.py",
        """
        import time, acme
        print("FAILED" if acme.GAIN != 1 else "fine", object(), f"took {time.time()} s")
        print("more\\n" * 9000)
        print("gain", acme.GAIN, time.strftime("%H:%M:%S"), acme.__file__)
        """,
    )
    for name, gain in [("start", 1), ("harmless", 1), ("culprit", 2), ("last", 2)]:
        commit(repo, name, gain)
    start, harmless, last = map(repo.spec, ["start", "harmless", "last"])
    project.run("report.py", "--build", start, "--build", harmless, "--build", last)
    assert project.json("diff", start, harmless)["changed"] == []
    (changed,) = project.json("diff", start, last)["changed"]
    lines = changed["message"].splitlines()[1:]
    assert [line[:12] for line in lines] == ["-gain 1 TIME", "+gain 2 TIME"]
    assert "gain 2" in project.zoowatch("show", "report", "--build", last).stdout
    search = project.json("bisect", "report.py", "--good", start, "--bad", last, "--pattern=^FAIL")
    assert [each["pr"] for each in search["culprits"]] == [102]
    wrong = project.zoowatch("bisect", "--good", start, "--bad", last, "--pattern=(", expect=2)
    assert "regular expression" in wrong.stderr


def test_times_and_addresses_are_no_change_and_values_are():
    text = (
        "[12:01:02] /a/b/c.cc:7: <X at 0x7f00aa11> in 3.5 ms\nElapsed: 0.12\nerror 0.25 at [1, 2]"
    )
    assert steady_lines(text) == [
        "[TIME] c.cc: <X at ADDRESS> in TIME",
        "Elapsed: TIME",
        "error 0.25 at [1, 2]",
    ]

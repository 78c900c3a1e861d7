"""Small projects, on which the probe's verdict for each test is held against plain pytest's."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.history import TINY
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.supervisor import Launch, Probe
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch_probe.facts import Cause, Stage
from zoowatch_probe.protocol import Collected, CollectTests, Options, RunJob

pytestmark = pytest.mark.probe

PYTHON = sys.executable
# A project has a plugin only if it names it with -p.
ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
FINE = "def test_it(): pass"
MEMORY = 8 << 30


def probe_for(checkout=None, adapter=TINY.runner, **env):
    options = Options(
        "job.service",
        adapter=adapter,
        checkout=checkout,
        imports=["pytest"],
        left_to_tests="acme_compiler",
    )
    return Probe(Launch(PYTHON, options, ENV | env))


@pytest.fixture(scope="module")
def probe():
    with probe_for() as probe:
        yield probe


def write(folder, files):
    for name, text in ({"pytest.ini": "[pytest]"} | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def settings(*lines):
    return {"pytest.ini": "\n".join(["[pytest]", *lines])}


def listed(probe, folder):
    answer = probe.answer(CollectTests(folder / "tests", folder), Collected)
    assert answer.failure is None
    names = []
    for file, tests in answer.tests.items():
        names += [f"{Path(file).relative_to(folder)}::{test}".removesuffix("::") for test in tests]
    return names


def attempt(probe, folder, name):
    file, _, test = name.partition("::")
    request = RunJob(
        model=folder / file,
        beside=[],
        format="script",
        function=None,
        case=folder / file,
        frozen=False,
        run=True,
        rtol=None,
        atol=None,
        target="cpu",
        pipeline={},
        test=test,
        test_folder=folder,
        test_content=str(sorted(path.stat().st_mtime_ns for path in folder.rglob("*.*"))),
    )
    return attempt_from(name, probe.ask(request, 120, MEMORY), 120, MEMORY, PassRules())


def verdict(probe, folder, name):
    ended = attempt(probe, folder, name)
    assert ended.outcome != Outcome.UNTESTED and ended.cause != Cause.NO_SUCH_TEST, ended.message
    return {Outcome.PASS: PASSED, Outcome.SKIPPED: SKIPPED}.get(ended.outcome, FAILED)


def verdicts(probe, folder):
    return {name: verdict(probe, folder, name) for name in listed(probe, folder)}


def plain_pytest(folder, *arguments):
    command = [PYTHON, "-B", "-m", "pytest", f"--basetemp={folder}.tmp", *arguments]
    env = ENV | {"PATH": os.environ["PATH"]}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def plain_verdicts(folder):
    """Reads pytest's summary, where a test has a line for each phase or subtest that failed."""
    summary = plain_pytest(folder, "tests", "-rA", "--no-fold-skipped", "--maxfail=0").stdout
    said = {}
    for words, meaning in [
        ("SKIPPED|XFAIL", SKIPPED),
        ("PASSED|XPASS", PASSED),
        ("FAILED|ERROR|SUBFAILED.*?", FAILED),
    ]:
        for name in re.findall(rf"^(?:{words}) (tests/\S+)", summary, re.MULTILINE):
            said[name] = meaning
    return said


# The end of each test's name is its verdict.
ENDINGS = """
    import sys, unittest, warnings, pytest

    def test_subtest_skips_passed(subtests):
        with subtests.test(): pytest.skip("no GPU")
        with subtests.test(): pass

    def test_subtest_fails_failed(subtests):
        with subtests.test(): pytest.skip("no GPU")
        with subtests.test(): 1 / 0

    def test_after_subtest_failed(subtests):
        with subtests.test(): pytest.skip("no GPU")
        raise OSError()

    def test_after_subtest_skipped(subtests):
        with subtests.test(): pass
        pytest.skip("no GPU")

    class Old(unittest.TestCase):
        def test_subtest_skips_passed(self):
            with self.subTest(): self.skipTest("no GPU")
        def test_subtest_fails_failed(self):
            with self.subTest(n=1): self.assertEqual(1, 2)
            with self.subTest(n=2): self.skipTest("no GPU")
        @unittest.expectedFailure
        def test_unexpected_success_failed(self): pass

    @pytest.fixture
    def leaky():
        yield
        raise OSError("in teardown")

    def test_teardown_failed(leaky): pass
    def test_skip_and_teardown_failed(leaky): pytest.skip("no GPU")
    def test_exit_status_failed(): sys.exit(0)
    def test_warning_failed(): warnings.warn("old", DeprecationWarning)

    @pytest.mark.filterwarnings("ignore")
    def test_warning_passed(): warnings.warn("old", DeprecationWarning)
    @pytest.mark.xfail(strict=True)
    def test_xpass_failed(): pass
    @pytest.mark.xfail
    def test_xpass_passed(): pass
    @pytest.mark.xfail
    def test_xfail_skipped(): 1 / 0
    @pytest.mark.xfail(raises=OSError)
    def test_xfail_failed(): 1 / 0
    @pytest.mark.skip
    def test_mark_skipped(): pass
"""
# This reports as pytest-rerunfailures does.
RERUNNING = """
    from _pytest.runner import runtestprotocol

    def pytest_runtest_protocol(item, nextitem):
        for is_last in (False, True):
            for report in runtestprotocol(item, nextitem=nextitem, log=False):
                if report.failed and not is_last:
                    report.outcome = "rerun"
                item.ihook.pytest_runtest_logreport(report=report)
        return True
"""
RERUN = """
    TRIES = []
    def test_second_try_passed(): TRIES.append(1); assert len(TRIES) == 2
    def test_always_failed(): assert False
"""
USUAL = """
    def test_first_failed(): assert False
    def test_second_passed(tmp_path): pass
"""
CACHING = """
    import pytest
    @pytest.mark.parametrize("n", ["one_passed", "two_passed"])
    def test_cache(cache, n): assert cache.get("configured", False); cache.set(n, 1)
"""
PROJECTS = {
    "endings": {"tests/test_a.py": ENDINGS, **settings("filterwarnings = error")},
    "reruns": {"tests/test_a.py": RERUN, "conftest.py": RERUNNING},
    "cache": {
        "tests/test_a.py": CACHING,
        "tests/test_b.py": USUAL,
        "conftest.py": "def pytest_configure(config): config.cache.set('configured', True)",
        **settings(
            "addopts = --ff --lf --nf -x --strict-config",
            "cache_dir = kept",
            "faulthandler_timeout = 100",
        ),
    },
    "plugins": {
        "tests/test_a.py": USUAL,
        "tests/test_b.py": "def test_first_passed(mine): pass\ndef test_slow(): 1 / 0",
        "lib/mine.py": "import pytest\n@pytest.fixture\ndef mine(): pass",
        **settings(
            "addopts = -p mine -p no:cacheprovider --strict-config -k 'not slow' tests",
            "pythonpath = lib",
        ),
    },
    "xdist": {"tests/test_a.py": USUAL, **settings("addopts = -p xdist.plugin -n1 --dist=load")},
}


@pytest.mark.parametrize("name", PROJECTS)
def test_each_verdict_is_plain_pytests(probe, tmp_path, name):
    folder = write(tmp_path / "project", PROJECTS[name])
    before = sorted(folder.rglob("*"))
    ours = verdicts(probe, folder)
    assert ours
    assert sorted(folder.rglob("*")) == before
    assert ours == {test: test.rpartition("_")[2].rstrip("]") for test in ours}
    assert ours == plain_verdicts(folder)


def test_options_on_how_to_run_a_session_need_no_plugin_and_drop_no_test(probe, tmp_path):
    test = """
        import pytest
        @pytest.mark.xdist_group("npu")
        @pytest.mark.parametrize("n", [1, 2])
        def test_it(cache, n): assert not cache.get("seen", False); cache.set("seen", True)
    """
    options = "-n auto --dist loadgroup --cov=lib --cov-report xml --cov-branch --strict-markers"
    options += " --sw --lf --lfnf=none --junitxml=out.xml --log-file=out.log"
    write(tmp_path, {"tests/test_a.py": test, **settings(f"addopts = {options}")})
    assert list(verdicts(probe, tmp_path).values()) == [PASSED, PASSED]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pytest.ini", "tests"]


LEAKING = """
    import conftest, pytest
    def test_clean(): pass
    def test_leaks(): conftest.LIVE.append(1)
    def test_leaks_and_skips(): conftest.LIVE.append(1); pytest.skip("no GPU")
    def test_leaks_and_raises(): conftest.LIVE.append(1); raise OSError("its own")
"""
# Ways in which a conftest.py finds a leak once the tests have run, and the words of the failure.
LEAK_CHECKS = {
    "status 1": "def pytest_sessionfinish(session): session.exitstatus = len(LIVE)",
    "status 7": "def pytest_sessionfinish():\n  if LIVE: pytest.exit('leak', returncode=7)",
    "AssertionError: leak": "def pytest_unconfigure(): assert not LIVE, 'leak'",
    "ZeroDivisionError": "def pytest_configure(config):\n"
    "  config.add_cleanup(lambda: 1 / (not LIVE))",
    "Buffer.__del__": """
class Buffer:
    def __del__(self): raise RuntimeError("double free")
class Live:
    def append(self, _): cycle = Buffer(); cycle.itself = cycle
LIVE = Live()
""",
}


@pytest.mark.parametrize("words", LEAK_CHECKS)
def test_a_test_fails_if_its_session_does_at_the_end(probe, tmp_path, words):
    conftest = f"import pytest\nLIVE = []\n{LEAK_CHECKS[words]}"
    files = {"conftest.py": conftest, "tests/test_a.py": LEAKING}
    write(tmp_path, files | settings("filterwarnings = error"))
    assert plain_pytest(tmp_path, "tests/test_a.py::test_leaks").returncode
    ended = {}
    for name in ("leaks", "clean", "leaks_and_skips", "leaks_and_raises"):
        ended[name] = attempt(probe, tmp_path, f"tests/test_a.py::test_{name}")
    assert ended["clean"].outcome == Outcome.PASS
    for leaking in (ended["leaks"], ended["leaks_and_skips"]):
        assert (leaking.outcome, leaking.stage) == (Outcome.ERROR, Stage.COMPARE)
        assert words in leaking.message.splitlines()[0]
    own = ended["leaks_and_raises"]
    assert (own.stage, own.message) == (Stage.RUN, "OSError: its own")


def test_a_crash_or_a_fixture_that_ends_the_session_fails_the_test(probe, tmp_path):
    conftest = """
        import os, pytest
        @pytest.fixture(scope="session")
        def device(): yield; raise OSError("busy")
        def pytest_unconfigure():
            if "SPOILT" in os.environ: os.abort()
    """
    tests = "import os\ndef test_a(device): pass\ndef test_b(): os.environ['SPOILT'] = '1'"
    write(tmp_path, {"conftest.py": conftest, "tests/test_a.py": tests})
    assert attempt(probe, tmp_path, "tests/test_a.py::test_a").message == "OSError: busy"
    assert attempt(probe, tmp_path, "tests/test_a.py::test_b").outcome == Outcome.CRASH


@pytest.mark.parametrize(
    ("ending", "sessions"),
    [
        ("", 1),
        ("def pytest_unconfigure(): os.rmdir(FOLDER)", 2),
        ("def pytest_configure(config): config.add_cleanup(partial(os.rmdir, FOLDER))", 2),
    ],
)
def test_tests_share_a_session_only_if_its_end_takes_nothing_away(
    probe, tmp_path, ending, sessions
):
    conftest = f"""
        import os, tempfile
        from functools import partial
        FOLDER = tempfile.mkdtemp(dir={str(tmp_path)!r})
        with open({str(tmp_path / "starts")!r}, "a") as starts: starts.write("x")
        {ending}
    """
    tests = """
        import conftest, os, pytest
        @pytest.mark.parametrize("n", [1, 2])
        def test_it(n): assert os.path.isdir(conftest.FOLDER)
    """
    folder = write(tmp_path / "project", {"conftest.py": conftest, "tests/test_a.py": tests})
    for n in (1, 2):
        assert verdict(probe, folder, f"tests/test_a.py::test_it[{n}]") == PASSED
    assert len((tmp_path / "starts").read_text()) == sessions


def test_a_class_that_does_not_load_fails_no_test_beside_it(probe, tmp_path):
    write(tmp_path, {"tests/test_a.py": f"{BAD_CLASS}\n    {FINE}"})
    assert verdict(probe, tmp_path, "tests/test_a.py::test_it") == PASSED


SOUND = {
    "tests/test_cpu.py": FINE,
    "tests/npu/test_npu.py": "import helper\nclass TestIt:\n  def test_it(self): pass",
    "lib/helper.py": "",
    **settings("pythonpath = lib"),
}
CPU, NPU = "tests/test_cpu.py::test_it", "tests/npu/test_npu.py::TestIt::test_it"
GONE = "from os import gone"
BAD_CLASS = """
    import pytest
    class TestIt:
        @pytest.mark.parametrize("gone", [1])
        def test_it(self): pass
"""
# The files that break SOUND, the tests that they keep from loading, and pytest's words for that.
BREAKS = {
    "top conftest": ({"conftest.py": GONE}, [CPU, NPU], "cannot import name 'gone'"),
    "inner conftest": ({"tests/npu/conftest.py": GONE}, [NPU], "cannot import name 'gone'"),
    "early conftest": ({"tests/test_x/conftest.py": GONE, "tests/test_x/test_x.py": FINE}, [], ""),
    "package": ({"tests/npu/__init__.py": GONE}, [NPU], "cannot import name 'gone'"),
    "helper": ({"lib/helper.py": "def ("}, [NPU], "invalid syntax"),
    "exit": ({"lib/helper.py": "raise SystemExit(0)"}, [NPU], "SystemExit"),
    "death": ({"lib/helper.py": "import os; os._exit(7)"}, [NPU], ""),
    "parametrize": ({"tests/npu/test_npu.py": BAD_CLASS}, [NPU], "uses no argument 'gone'"),
    "plugin": (
        {"lib/mine.py": GONE, **settings("pythonpath = lib", "addopts = -p mine")},
        [CPU, NPU],
        "cannot import name 'gone'",
    ),
    "hook": (
        {"conftest.py": "def pytest_collection_modifyitems(): 1 / 0"},
        [CPU, NPU],
        "division by zero",
    ),
    "option": (settings("addopts = --gone"), [CPU, NPU], "unrecognized arguments: --gone"),
}


@pytest.mark.parametrize("name", BREAKS)
def test_what_does_not_load_fails_each_test_below_it(probe, tmp_path, name):
    files, hidden, words = BREAKS[name]
    broken = write(tmp_path / "broken", SOUND | files)
    assert plain_pytest(broken, "tests").returncode or name == "exit"
    for test in hidden:
        ended = attempt(probe, broken, test)
        assert ended.outcome in (Outcome.ERROR, Outcome.CRASH) and words in ended.message

    jobs = set(listed(probe, broken))
    assert jobs & {CPU, NPU} == {CPU, NPU} - set(hidden)
    stand_ins = jobs - {CPU, NPU}
    assert stand_ins
    sound = write(tmp_path / "sound", SOUND | {"tests/test_x/test_x.py": FINE})
    for job in stand_ins:
        assert (verdict(probe, broken, job), verdict(probe, sound, job)) == (FAILED, PASSED)


def test_a_test_that_does_not_load_fails_sooner_than_one_that_exits_pytest(probe, tmp_path):
    exiting = "import pytest\ndef test_it(): pytest.exit('no NPU')"
    write(tmp_path, {"tests/test_a.py": GONE, "tests/test_b.py": exiting})
    unloaded, exited = (attempt(probe, tmp_path, name) for name in sorted(listed(probe, tmp_path)))
    assert (unloaded.outcome, unloaded.stage) == (Outcome.ERROR, Stage.IMPORT)
    assert (exited.outcome, exited.stage, exited.message) == ("error", Stage.RUN, "Exit: no NPU")


def test_files_that_load_only_apart_cannot_be_listed(probe, tmp_path):
    write(tmp_path, {"tests/a/test_it.py": FINE, "tests/b/test_it.py": FINE})
    answer = probe.answer(CollectTests(tmp_path / "tests", tmp_path), Collected)
    assert "import file mismatch" in answer.failure


def test_a_skipped_folder_or_file_skips_its_tests_and_no_other(probe, tmp_path):
    skip = "import pytest; pytest.importorskip('no_gpu')"
    write(tmp_path, SOUND | {"tests/npu/conftest.py": skip, "tests/test_gpu.py": skip})
    assert verdicts(probe, tmp_path) == {
        CPU: PASSED,
        "tests/npu/test_npu.py": SKIPPED,
        "tests/test_gpu.py": SKIPPED,
    }
    assert attempt(probe, tmp_path, NPU).cause == Cause.SKIPPED_TEST
    assert attempt(probe, tmp_path, "tests/test_cpu.py::test_lost").cause == Cause.NO_SUCH_TEST


LACKING = {
    "--timeout": settings("addopts = --timeout=5"),
    "pytest_mock": settings("addopts = -p pytest_mock"),
    "pytest-mock": settings("required_plugins = pytest-mock"),
    "option: timeout": settings("addopts = --strict-config", "timeout = 5"),
    "no_scipy": {"conftest.py": "import no_scipy"},
    "pytest_html_x": {"conftest.py": "def pytest_html_x(): pass"},
    "'mocker' not found": {"tests/test_cpu.py": "def test_it(mocker): pass"},
    "async def": {"tests/test_cpu.py": "async def test_it(): pass"},
    "'flaky' not found": {
        "tests/test_cpu.py": f"import pytest\n@pytest.mark.flaky\n{FINE}",
        **settings("addopts = --strict-markers"),
    },
}


@pytest.mark.parametrize("words", LACKING)
def test_a_lacking_plugin_is_named_with_its_remedy(probe, tmp_path, words):
    write(tmp_path, {"tests/test_cpu.py": FINE} | LACKING[words])
    ended = attempt(probe, tmp_path, CPU)
    assert (ended.outcome, ended.cause) == (Outcome.ERROR, Cause.MAY_LACK_PACKAGE), ended.message
    assert words in ended.message.splitlines()[0] and "`requires`" in ended.message


PLACED = """
    import os, pathlib, pytest, toy
    CASE = pathlib.Path(__file__).with_name("case.txt")
    @pytest.mark.parametrize("path", [str(CASE), bytes(CASE), CASE.resolve(), toy.__file__])
    def test_plain(path): assert os.path.exists(path)
    @pytest.mark.parametrize("path", [CASE, CASE.as_uri(), bytes(CASE.resolve())], ids=repr)
    def test_shown(path): pass
    @pytest.mark.parametrize("make", [lambda: 1, lambda: 2], ids=str)
    def test_address(make): assert make() == 1
    @pytest.mark.parametrize("op", list({"add", "mul", "sub"}), ids=lambda op: "op")
    def test_set(op): assert op == "add"
"""


def test_ids_depend_neither_on_the_checkouts_place_nor_on_the_process(tmp_path):
    files = {"tests/test_a.py": PLACED, "tests/case.txt": "", "python/toy.py": ""}
    found = []
    for index, name in enumerate(["a", "été 模型 " + "long" * 30]):
        real = write(tmp_path / name, files)
        checkout, build_path = tmp_path / f"link{index}", tmp_path / f"built{index}"
        checkout.symlink_to(real)
        build_path.symlink_to(real)
        with probe_for(checkout, PYTHONPATH=str(build_path / "python")) as probe:
            found.append(verdicts(probe, checkout))
    assert found[0] == found[1]
    assert len(found[0]) == 12
    assert found[0]["tests/test_a.py::test_plain[./python/toy.py]"] == PASSED
    assert found[0]["tests/test_a.py::test_address[<function <lambda> at 0x>]#2"] == FAILED


def test_the_tests_import_the_compiler_first_and_get_the_builds(tmp_path):
    compiler = """
        import os, warnings
        IS_STRICT = "ACME_STRICT" in os.environ
        warnings.warn("Use the new API.", DeprecationWarning)
    """
    adapter = f"import acme_compiler\n{Path(TINY.runner.rpartition(':')[0]).read_text()}"
    build = write(tmp_path / "build", {"acme_compiler.py": compiler, "ci/adapter.py": adapter})
    files = {
        "acme_compiler.py": "raise ImportError('This is the working tree.')",
        "conftest.py": "import os; os.environ['ACME_STRICT'] = '1'",
        "tests/test_a.py": "import acme_compiler\ndef test_it(): assert acme_compiler.IS_STRICT",
    }
    strict = write(tmp_path / "strict", files)
    warning = write(tmp_path / "warning", files | settings("filterwarnings = error"))
    with probe_for(adapter=f"{build}/ci/adapter.py:Tiny", PYTHONPATH=str(build)) as probe:
        assert verdicts(probe, strict) == {"tests/test_a.py::test_it": PASSED}
        assert "Use the new API" in attempt(probe, warning, "tests/test_a.py::test_it").message

"""One history with real git and native builds, and several faults planted in it."""

import pytest

from tests.support.history import TVM, Repo, native_repo, python_config, save_models
from tests.support.project import INSTALLED, SharedProject, wait_until

pytestmark = [pytest.mark.probe, pytest.mark.index, pytest.mark.long]

RAISE = "raise RuntimeError('a passing fault')"


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("bisect"))
    project.log = project.folder / "builds.log"
    repo = project.repo = native_repo(project, project.log)
    save_models(project.folder / "zoo", "Relu", "Tanh", "Sigmoid", "Exp", "Abs")

    repo.python("tidy")
    repo.commit("notes", {"docs/a.md": "notes"})
    repo.python("ill-typing", tanh="ill-typed")
    repo.native("refactor", "ONE")
    # Another failure of the same model, in the middle of the range, before its real culprit.
    repo.python("masking", relu=RAISE)
    repo.python("still masking")
    repo.python("unmasking", relu=None)
    repo.native("miscompiling", "2")
    repo.native("unbuildable", "oops")
    repo.python("crashing", sigmoid="ctypes.string_at(0)")
    repo.native("buildable", "1 + 1")
    repo.git("checkout", "-q", "-b", "side")
    repo.python("side before", subject="Prepare")
    repo.python("side fault", subject="Speed up exp", exp="raise ValueError('no exp')")
    repo.git("checkout", "-q", "main")
    repo.date = "2001-01-01T00:00:00Z"  # Dates must not decide any order.
    repo.commit("more notes", {"docs/b.md": "notes"})
    repo.git("merge", "-q", "--no-ff", "side", "-m", "Merge pull request #777 from acme/side")
    repo.note("merge")
    (repo.folder / "python/acme_passes.py").write_text("work that is not committed")

    project.before = repo.snapshot()
    project.arguments = ["--good", repo.spec("start"), "--bad", "acme@git:main"]
    first = ["bisect", "zoo", "--pipeline", "acme", *project.arguments]
    # Killed in mid-search, to be resumed by a command that names no model.
    driver = project.start(*first)
    try:
        assert any(line.startswith("  search") for line in driver.stderr)
    finally:
        driver.kill()
        driver.communicate()
    wait_until(lambda: not project.processes(), 20)
    earlier = len(project.log.read_text().splitlines())
    project.found = project.json("bisect", *project.arguments, expect=3)
    project.builds_after_the_kill = project.log.read_text().splitlines()[earlier:]
    project.culprits = {c["models"][0]: c for c in project.found["culprits"]}
    return project


@pytest.mark.ray
@pytest.mark.system
def test_one_command_names_every_culprit_with_its_pr_and_pass(searched):
    names = {commit: name for name, commit in searched.repo.ids.items()}
    found = {
        model: ([names[commit] for commit in c["candidates"]], c["pr"], c["kind"], c["pass"])
        for model, c in searched.culprits.items()
    }
    assert found == {
        "tanh": (["ill-typing"], 104, "ill-typed", "acme.Rewrite"),
        "relu": (["miscompiling"], 109, "mismatch", "acme.Rewrite"),
        "sigmoid": (["unbuildable", "crashing", "buildable"], None, "crash", "acme.Rewrite"),
        "exp": (["side fault"], 777, "error", "acme.Rewrite"),
    }
    assert searched.culprits["exp"]["link"] == "https://forge.example/acme/compiler/pull/777"
    assert "exited with 1" in searched.culprits["sigmoid"]["note"]


def test_it_tests_fewer_commits_than_a_scan_would(project):
    repo = Repo(project.folder / "acme")
    for number in range(33):
        repo.python(str(number), **({"tanh": "ill-typed"} if number == 21 else {}))
    project.write("zoowatch.toml", python_config())
    save_models(project.folder, "Tanh")
    ends = {"good": repo.spec("0"), "bad": repo.spec("32")}
    found = project.session().bisect(project.folder / "tanh.onnx", pipelines="acme", **ends)
    assert found.culprits[0].candidates == [repo.ids["21"]]
    assert found.tested == 2 + 5  # The ends, and five halvings.


@pytest.mark.ray
@pytest.mark.system
def test_each_build_is_clean_and_no_command_builds_a_state_twice(searched):
    builds = [line.split() for line in searched.builds_after_the_kill]
    assert all(len(build) == 2 for build in builds)  # A checksum, and nothing in out/.
    assert len({build[0] for build in builds}) == len(builds) == searched.found["native_builds"]
    assert len({line.split()[0] for line in searched.log.read_text().splitlines()}) == 5


@pytest.mark.ray
@pytest.mark.system
def test_the_users_clone_is_untouched(searched):
    assert searched.repo.snapshot() == searched.before


@pytest.mark.ray
@pytest.mark.system
def test_a_culprit_and_its_parent_were_really_rerun(searched):
    rows = {row["build"]: row for row in searched.sql("FROM results WHERE model = 'tanh'")}
    for name in ("notes", "ill-typing"):
        row = rows[searched.repo.spec(name)]
        assert row["attempts"] >= 4 and row["inherited_from"] is None


@pytest.mark.ray
@pytest.mark.system
def test_the_searches_are_stored_and_the_killed_one_is_seen_unfinished(searched):
    killed, whole, *_ = searched.sql("FROM searches ORDER BY started_at")
    assert killed["finished_at"] is None and whole["finished_at"] and whole["steps"]
    rows = searched.sql(
        f"SELECT pr, pass FROM culprits WHERE search = '{whole['search']}' AND pr = 104"
    )
    assert rows == [{"pr": 104, "pass": "acme.Rewrite"}]


@pytest.mark.ray
@pytest.mark.system
def test_the_report_ends_with_commit_pr_pass_model_and_diagnostic(searched):
    ends = ["--good", searched.repo.spec("start"), "--bad", searched.repo.spec("ill-typing")]
    done = searched.zoowatch("bisect", "zoo/tanh.onnx", "--pipeline", "acme", *ends)
    for part in [
        searched.repo.ids["ill-typing"][:10],
        "PR 104",
        "acme.Rewrite",
        "tanh",
        "Var x is not defined",
    ]:
        assert part in done.stdout


@pytest.mark.ray
@pytest.mark.system
def test_fix_finds_what_mended_a_failure(searched):
    ends = ["--bad", searched.repo.spec("masking"), "--good", searched.repo.spec("unmasking")]
    arguments = ["bisect", "zoo/relu.onnx", "--pipeline", "acme", *ends]
    (fix,) = searched.json(*arguments, "--fix")["culprits"]
    assert (fix["candidates"], fix["pr"]) == ([searched.repo.ids["unmasking"]], 108)
    assert "add --fix" in searched.zoowatch(*arguments, expect=2).stderr


@pytest.mark.ray
@pytest.mark.system
def test_no_culprit_is_invented_where_nothing_differs(searched):
    found = searched.json("bisect", "abs", "--pipeline", "acme", *searched.arguments, expect=3)
    assert (found["culprits"], found["tested"], found["native_builds"]) == ([], 2, 0)


@pytest.mark.ray
@pytest.mark.system
def test_a_commit_that_does_not_build_is_remembered_with_its_log_and_can_be_retried(searched):
    arguments = ["run", "zoo/abs.onnx", "--build", searched.repo.spec("crashing")]
    at_first = searched.log.read_text()
    searched.zoowatch(*arguments, expect=3)  # It has to fail in two commands.
    builds = searched.log.read_text()
    assert "oops" in searched.zoowatch(*arguments, expect=3).stderr
    assert searched.log.read_text() == builds
    assert any("oops" in failure["log"] for failure in searched.json("builds")["failed"])
    searched.zoowatch(*arguments, "--rerun", expect=3)
    assert len(searched.log.read_text().splitlines()) == len(builds.splitlines()) + 1
    searched.log.write_text(at_first)


@pytest.mark.ray
@pytest.mark.system
def test_a_range_runs_in_order_and_a_docs_commit_inherits_without_timings(searched):
    ids = searched.repo.ids
    results = searched.json(
        "run", "zoo/abs.onnx", "--build", f"acme@git:{ids['tidy']}..{ids['notes']}"
    )["results"]
    tidy, notes = searched.repo.spec("tidy"), searched.repo.spec("notes")
    assert [(r["build"], r["outcome"], r["inherited_from"]) for r in results] == [
        (tidy, "pass", None),
        (notes, "pass", tidy),
    ]
    where = f"WHERE build = '{notes}' AND pipeline = 'default'"
    assert searched.sql(f"SELECT compile_ms, run_ms FROM results {where}") == [
        {"compile_ms": None, "run_ms": None}
    ]
    assert searched.sql(f"FROM passes {where}") == []


@pytest.mark.ray
@pytest.mark.system
def test_builds_are_described_and_ordered_by_ancestry(searched):
    rows = searched.sql("SELECT commit, subject, author, pr FROM builds ORDER BY depth")
    assert rows[0] == {
        "commit": searched.repo.ids["start"],
        "subject": "start (#101)",
        "author": "Acme",
        "pr": 101,
    }
    assert rows[-1]["commit"] == searched.repo.ids["merge"]


@pytest.mark.ray
@pytest.mark.system
def test_diff_takes_names_and_needs_no_repository_for_an_id(searched):
    start, merge = searched.repo.ids["start"], searched.repo.ids["merge"]
    by_name = searched.json("diff", f"acme@git:{start}", "acme@git:HEAD", expect=1)
    assert len(by_name["regressions"]) == 4
    moved = searched.repo.folder.rename(searched.folder / "gone")
    try:
        assert (
            searched.json("diff", f"acme@git:{start[:8]}", f"acme@git:{merge}", expect=1) == by_name
        )
    finally:
        moved.rename(searched.repo.folder)


@pytest.mark.ray
def test_on_a_real_tvm_a_script_is_bisected_with_its_passes_recorded(project):
    repo = Repo(project.folder / "acme", TVM)
    repo.python("tidy")
    repo.python("ill-typing", tanh="ill-typed")
    project.write("zoowatch.toml", python_config(base=TVM))
    save_models(project.folder / "zoo", "Tanh")
    script = """
        import onnx, tvm, acme_passes
        from tvm.relax.frontend.onnx import from_onnx
        module = from_onnx(onnx.load("zoo/tanh.onnx"))
        with tvm.transform.PassContext(opt_level=3):
            tvm.compile(acme_passes.rewrite()(module), "llvm")
    """
    project.write("repro.py", script)
    ends = ["--good", repo.spec("tidy"), "--bad", repo.spec("ill-typing")]
    (culprit,) = project.json("bisect", "repro.py", *ends, program=INSTALLED)["culprits"]
    assert (culprit["pr"], culprit["models"], culprit["pass"]) == (101, ["repro"], "acme.Rewrite")
    assert "Var x is not defined" in culprit["message"]

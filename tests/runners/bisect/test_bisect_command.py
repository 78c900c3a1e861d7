"""One history over a real TVM, with several faults planted in it."""

import pytest

from tests.support.history import native_repo, save_models
from tests.support.project import Project, wait_until

RAISE = "raise RuntimeError('a passing fault')"


@pytest.fixture(scope="module")
def bisector(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hunt"))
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
    project.found = project.json("bisect", *project.arguments, expect=3)
    project.culprits = {c["models"][0]: c for c in project.found["culprits"]}
    return project


def test_one_command_names_every_culprit_with_its_pr_and_pass(bisector):
    names = {commit: name for name, commit in bisector.repo.ids.items()}
    found = {
        model: ([names[commit] for commit in c["candidates"]], c["pr"], c["kind"], c["pass"])
        for model, c in bisector.culprits.items()
    }
    assert found == {
        "tanh": (["ill-typing"], 104, "ill-typed", "acme.Rewrite"),
        "relu": (["miscompiling"], 109, "mismatch", "acme.Rewrite"),
        "sigmoid": (["unbuildable", "crashing", "buildable"], None, "crash", "acme.Rewrite"),
        "exp": (["side fault"], 777, "error", "acme.Rewrite"),
    }
    assert bisector.culprits["exp"]["link"] == "https://forge.example/acme/compiler/pull/777"
    assert "exited with 1" in bisector.culprits["sigmoid"]["note"]
    assert bisector.found["tested"] <= len(bisector.repo.ids)


def test_no_native_state_is_built_twice_and_the_tree_is_kept(bisector):
    first, *later = (line.split() for line in bisector.log.read_text().splitlines())
    states = [line[0] for line in [first, *later]]
    assert len(states) == len(set(states)) == 5
    assert all(line[-1] == "libacme.so" for line in later)


def test_the_users_clone_is_untouched(bisector):
    assert bisector.repo.snapshot() == bisector.before


def test_a_culprit_and_its_parent_were_really_rerun(bisector):
    rows = {row["build"]: row for row in bisector.sql("FROM results WHERE model = 'tanh'")}
    for name in ("notes", "ill-typing"):
        row = rows[bisector.repo.spec(name)]
        assert row["attempts"] >= 4 and row["inherited_from"] is None


def test_the_searches_are_stored_and_the_killed_one_is_seen_unfinished(bisector):
    killed, whole, *_ = bisector.sql("FROM searches ORDER BY started_at")
    assert killed["finished_at"] is None and whole["finished_at"] and whole["steps"]
    rows = bisector.sql(
        f"SELECT pr, pass FROM culprits WHERE search = '{whole['search']}' AND pr = 104"
    )
    assert rows == [{"pr": 104, "pass": "acme.Rewrite"}]


def test_the_report_ends_with_commit_pr_pass_model_and_diagnostic(bisector):
    ends = ["--good", bisector.repo.spec("start"), "--bad", bisector.repo.spec("ill-typing")]
    done = bisector.zoowatch("bisect", "zoo/tanh.onnx", "--pipeline", "acme", *ends)
    for part in [
        bisector.repo.ids["ill-typing"][:10],
        "PR 104",
        "acme.Rewrite",
        "tanh",
        "Var x is not defined",
    ]:
        assert part in done.stdout


def test_fix_finds_what_mended_a_failure(bisector):
    ends = ["--bad", bisector.repo.spec("masking"), "--good", bisector.repo.spec("unmasking")]
    arguments = ["bisect", "zoo/relu.onnx", "--pipeline", "acme", *ends]
    (fix,) = bisector.json(*arguments, "--fix")["culprits"]
    assert (fix["candidates"], fix["pr"]) == ([bisector.repo.ids["unmasking"]], 108)
    assert "add --fix" in bisector.zoowatch(*arguments, expect=2).stderr


def test_no_culprit_is_invented_where_nothing_differs(bisector):
    found = bisector.json("bisect", "abs", "--pipeline", "acme", *bisector.arguments, expect=3)
    assert (found["culprits"], found["tested"], found["native_builds"]) == ([], 2, 0)


def test_a_commit_that_does_not_build_is_remembered_with_its_log_and_can_be_retried(bisector):
    arguments = ["run", "zoo/abs.onnx", "--build", bisector.repo.spec("crashing")]
    builds = bisector.log.read_text()
    assert "oops" in bisector.zoowatch(*arguments, expect=3).stderr
    assert bisector.log.read_text() == builds
    assert any("oops" in failure["log"] for failure in bisector.json("builds")["failed"])
    bisector.zoowatch(*arguments, "--rerun", expect=3)
    assert len(bisector.log.read_text().splitlines()) == len(builds.splitlines()) + 1
    bisector.log.write_text(builds)


def test_a_range_runs_in_order_and_a_docs_commit_inherits_without_timings(bisector):
    ids = bisector.repo.ids
    results = bisector.json(
        "run", "zoo/abs.onnx", "--build", f"acme@git:{ids['tidy']}..{ids['notes']}"
    )["results"]
    tidy, notes = bisector.repo.spec("tidy"), bisector.repo.spec("notes")
    assert [(r["build"], r["outcome"], r["inherited_from"]) for r in results] == [
        (tidy, "pass", None),
        (notes, "pass", tidy),
    ]
    where = f"WHERE build = '{notes}' AND pipeline = 'default'"
    assert bisector.sql(f"SELECT compile_ms, run_ms FROM results {where}") == [
        {"compile_ms": None, "run_ms": None}
    ]
    assert bisector.sql(f"FROM passes {where}") == []


def test_builds_are_described_and_ordered_by_ancestry(bisector):
    rows = bisector.sql("SELECT commit, subject, author, pr FROM builds ORDER BY depth")
    assert rows[0] == {
        "commit": bisector.repo.ids["start"],
        "subject": "start (#101)",
        "author": "Acme",
        "pr": 101,
    }
    assert rows[-1]["commit"] == bisector.repo.ids["merge"]


def test_diff_takes_names_and_needs_no_repository_for_an_id(bisector):
    start, merge = bisector.repo.ids["start"], bisector.repo.ids["merge"]
    by_name = bisector.json("diff", f"acme@git:{start}", "acme@git:HEAD", expect=1)
    assert len(by_name["regressions"]) == 4
    moved = bisector.repo.folder.rename(bisector.folder / "gone")
    try:
        assert (
            bisector.json("diff", f"acme@git:{start[:8]}", f"acme@git:{merge}", expect=1) == by_name
        )
    finally:
        moved.rename(bisector.repo.folder)


def test_a_script_is_bisected_with_its_passes_recorded(bisector):
    script = """
        import onnx, tvm, acme_passes
        from tvm.relax.frontend.onnx import from_onnx
        module = from_onnx(onnx.load("zoo/tanh.onnx"))
        with tvm.transform.PassContext(opt_level=3):
            tvm.compile(acme_passes.rewrite()(module), "llvm")
    """
    bisector.write("repro.py", script)
    ends = ["--good", bisector.repo.spec("tidy"), "--bad", bisector.repo.spec("ill-typing")]
    (culprit,) = bisector.json("bisect", "repro.py", *ends)["culprits"]
    assert (culprit["pr"], culprit["models"], culprit["pass"]) == (104, ["repro"], "acme.Rewrite")

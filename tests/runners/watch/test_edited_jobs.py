"""Changes to a config, an adapter or a pass in the repository under test."""

import pytest

from tests.support.history import TINY, Repo, save_models
from tests.support.project import ROOT, Project
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.watch.definitions import _config_as_of
from zoowatch.zoo.config import load_config

CONFIG = f"""
watch = {{ follow = "acme@git:main", pipelines = ["mine"] }}
models.zoo.path = "../zoo"
pipelines.mine.passes = ["mine.py:make"]

[compilers.acme]
{TINY.keys}repo = "."
build = []
env.PYTHONPATH = "{{checkout}}/python"
"""
RIGHT = """
import os
def make():
    def mine(module):
        return "abs" if os.getenv("FAST") else module
    return mine
"""
WRONG = RIGHT.replace('os.getenv("FAST")', "True")
TILE = """
def tile():
    def tiling(module):
        assert module != "relu"
        return module
    return tiling
"""


@pytest.fixture
def repo(tmp_path):
    save_models(tmp_path / "zoo", "Relu", "Abs")
    repo = Repo(tmp_path / "acme")
    repo.commit("start", {"zoowatch.toml": CONFIG, "mine.py": RIGHT, "python/own.py": ""})
    repo.session = Project(repo.folder).session
    return repo


def gate(repo, files, **options):
    repo.git("checkout", "-q", "-B", "change", "main")
    repo.commit("change", files)
    return repo.session().gate(**options)


def broken(report):
    return [(each.kind, each.models, each.pass_name) for each in report.regressions]


@pytest.mark.probe
@pytest.mark.index
def test_each_commit_runs_its_own_pass_whatever_the_working_tree_has(repo, tmp_path):
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("culprit", {"mine.py": WRONG})
    repo.commit("later", {"notes.md": ""})
    repo.git("checkout", "-q", "main")
    report = repo.session().gate(head="change")
    assert broken(report) == [("mismatch", ["relu"], "mine")] and report.exit_status == 1
    assert report.regressions[0].culprit.pr == 101 and not report.notes

    repo.session().reduce("relu", bad=repo.spec("later"), pipeline="mine", out=tmp_path / "out")
    assert (tmp_path / "out/mine.py").read_text() == WRONG

    repo.git("merge", "-q", "change")
    nightly = repo.session().watch(since=repo.spec("start"))
    assert (nightly.exit_status, nightly.regressions[0].culprit.pr) == (1, 101)


@pytest.mark.probe
@pytest.mark.index
def test_a_commit_that_deletes_its_pass_has_broken_its_jobs(repo):
    repo.git("checkout", "-q", "-b", "change")
    repo.git("rm", "-q", "mine.py")
    repo.commit("change", {})
    report = repo.session().gate()
    assert broken(report) == [("error", ["abs", "relu"], None)]
    assert "mine.py, which this commit does not have" in report.regressions[0].message


@pytest.mark.probe
@pytest.mark.index
def test_a_pass_that_is_being_edited_is_run_as_it_is_now_with_its_new_files(repo):
    is_there = 'os.path.exists(os.path.join(os.path.dirname(__file__), "tiles.csv"))'
    (repo.folder / "mine.py").write_text(RIGHT.replace('os.getenv("FAST")', is_there))
    (repo.folder / "tiles.csv").write_text("")
    results = repo.session().run(builds=[repo.spec("start")], pipelines=["mine"]).results
    assert {result.model: result.outcome for result in results}["relu"] == "mismatch"


def test_a_gate_names_uncommitted_edits_and_has_no_verdict(repo):
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("change", {"notes.md": ""})
    (repo.folder / "python/own.py").write_text("edited")
    (repo.folder / "untracked.py").write_text("")
    repo.git("rm", "-q", "notes.md")
    refusal = Project(repo.folder).zoowatch("gate", expect=3).stderr
    assert "uncommitted edits to notes.md, python/own.py." in " ".join(refusal.split())


@pytest.mark.index
@pytest.mark.parametrize("edit", ["nonsense = 1", 'env.FAST = "1"'])
def test_the_working_tree_does_not_speak_for_a_commit_with_another_config(repo, edit):
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("change", {"zoowatch.toml": CONFIG + edit})
    repo.git("checkout", "-q", "main")
    refusal = Project(repo.folder).zoowatch("gate", "--head", "change", expect=3).stderr
    assert "Check out the commit" in " ".join(refusal.split())


@pytest.mark.probe
@pytest.mark.index
def test_the_base_keeps_its_own_adapter(repo):
    adapter = (ROOT / "tests/support/tiny_adapter.py").read_text()
    config = CONFIG.replace(TINY.runner, "ci/adapter.py:Tiny")
    repo.commit("adapter", {"zoowatch.toml": config, "ci/adapter.py": adapter})
    report = gate(repo, {"ci/adapter.py": adapter.replace("np.maximum", "np.minimum")})
    assert [regression.models for regression in report.regressions] == [["relu"]]
    assert "edits ci/adapter.py" in report.as_markdown()


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (CONFIG.replace('make"]', 'make", "own:tile"]'), ("error", ["relu"], "tiling")),
        (CONFIG + 'env.FAST = "1"', ("mismatch", ["relu"], "mine")),
        (CONFIG + "[models.relu]\nrun = false", ("skipped", ["relu"], None)),
    ],
    ids=["a new pass", "the build's variables", "only compiled"],
)
def test_a_gate_runs_the_base_with_its_own_config(repo, config, expected):
    report = gate(repo, {"zoowatch.toml": config, "python/own.py": TILE})
    assert broken(report) == [expected] and not report.fixes


@pytest.mark.probe
@pytest.mark.index
def test_a_pipeline_does_not_escape_by_a_new_name(repo):
    renamed = CONFIG.replace('"mine"', '"ours"').replace("pipelines.mine", "pipelines.ours")
    report = gate(repo, {"zoowatch.toml": renamed, "mine.py": WRONG})
    assert broken(report) == [("mismatch", ["relu"], "mine")]
    assert not gate(repo, {"notes.md": ""}).removed  # The other change's name is not its own.


@pytest.mark.probe
@pytest.mark.index
def test_a_file_that_a_pass_reads_counts_when_it_is_deleted(repo):
    missing = 'not os.path.exists(os.path.join(os.path.dirname(__file__), "table.json"))'
    repo.commit("table", {"mine.py": RIGHT.replace('os.getenv("FAST")', missing), "table.json": ""})
    repo.git("checkout", "-q", "-b", "change")
    repo.git("rm", "-q", "table.json")
    repo.commit("change", {})
    assert broken(repo.session().gate()) == [("mismatch", ["relu"], "mine")]


@pytest.mark.probe
@pytest.mark.index
def test_a_gate_lists_what_the_change_drops_and_passes_a_harmless_edit(repo):
    report = gate(
        repo,
        {
            "zoowatch.toml": CONFIG.replace("../zoo", "../zoo/abs.onnx").replace(
                "models.zoo", "models.abs"
            )
        },
    )
    assert (report.exit_status, report.removed, report.outcomes) == (0, ["relu"], {"pass": 1})


@pytest.mark.probe
@pytest.mark.index
def test_a_round_reports_what_an_edit_to_a_pipeline_breaks_and_keeps_it_open(repo):
    config = CONFIG.replace('make"]', 'make", "own:tile"]')
    repo.commit("tile", {"python/own.py": TILE})
    repo.commit("edit", {"zoowatch.toml": config})
    first = repo.session().watch(since=repo.spec("tile"), reduce=True)
    assert (first.exit_status, broken(first)) == (1, [("error", ["relu"], "tiling")])
    assert repo.session().diff(repo.spec("tile"), repo.spec("edit")).exit_status == 1
    repo.commit("later", {"notes.md": ""})
    quiet = repo.session().watch()
    assert (quiet.exit_status, [each.models for each in quiet.still_open]) == (0, [["relu"]])

    repo.git("checkout", "-q", "-b", "behind")
    repo.git("checkout", "-q", "main")
    repo.commit("undo", {"zoowatch.toml": CONFIG})
    repo.git("checkout", "-q", "behind")
    behind = repo.session().watch()
    assert behind.exit_status == 3 and "Check out the commit" in behind.gaps[0].why
    repo.git("checkout", "-q", "main")
    mended = repo.session().watch()
    assert (mended.exit_status, mended.still_open) == (0, [])


@pytest.mark.probe
@pytest.mark.index
def test_a_round_reports_what_an_edit_to_the_build_breaks_and_keeps_it_open(repo):
    repo.commit("edit", {"zoowatch.toml": CONFIG + 'env.FAST = "1"'})
    assert broken(repo.session().watch(since=repo.spec("start"))) == [
        ("mismatch", ["relu"], "mine")
    ]
    repo.commit("later", {"notes.md": ""})
    quiet = repo.session().watch()
    assert (quiet.exit_status, [each.models for each in quiet.still_open]) == (0, [["relu"]])


def test_an_older_commit_keeps_its_cross_compiler_and_finds_the_board_where_it_is_today(repo):
    for compiler, address in [("gcc-12", "127.0.0.1:1"), ("gcc-14", "127.0.0.1:2")]:
        board = (
            f'[targets.pi]\ntarget = "llvm"\ncross_compiler = "{compiler}"\nserver = "{address}"'
        )
        repo.commit(compiler, {"zoowatch.toml": CONFIG + board})
    config = load_config(repo.folder / "zoowatch.toml")
    older = _config_as_of(config, Catalog(config, print).commits("acme"), repo.ids["gcc-12"])
    assert (older.board("pi").cross_compiler, older.board("pi").server) == ("gcc-12", "127.0.0.1:2")

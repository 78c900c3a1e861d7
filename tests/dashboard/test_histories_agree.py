"""Each page against its command's JSON, on a made-up history that has the awkward cases.

Commits 0 to 7 ran the zoo, but a search ran only one job on 2, and 6 was timed on other hardware.
The newest, 8, has one result, and one job that is still owed.
"""

import pytest

from tests.support.drawn_pages import drawn
from tests.support.project import Project
from tests.support.records import add_commit, add_result, commit, job_key, label
from tests.support.two_compilers import FAULT, Batch, figures, passes, timing, zeta_job
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import PassRun
from zoowatch.zoo.records.timings import COMPILE
from zoowatch.zoo.store.database import Store

SEARCHED, ELSEWHERE, LAST_WHOLE, HEAD = 2, 6, 7, 8
STORIES = {
    "drifts": "PP PPPPP",  # less precise from 4 on
    "unfused": "PP PPPPP",  # with fewer composites from 4 on
    "lax": "PP PPPPP",  # with a failed type check until 4
    "slows": "PP PPPPP",
    "llm": "PPPPPPPPP",
    "breaks": "PP PEEEE",
    "mends": "MM MPPPP",
    "shifts": "EE EUUUU",
    "never_ok": "VV VVVVV",
}
TOKENS = {"phase": "prefill", "same": 21, "near_ties": 2, "other": 1}


def attempt_of(model, at):
    about = figures(900 if model == "slows" and at >= 4 else 100) | {"checkers": ["ir"]}
    about["passes"] = passes()
    if at == ELSEWHERE:
        about["hardware"] = "a laptop"
    if model == "drifts":
        about |= {"drift": 40.0, "max_error": 0.004} if at >= 4 else {"drift": 0.1}
    elif model == "unfused":
        about["composites"] = {"conv": 1 if at >= 4 else 3}
    elif model == "llm":
        about["tokens"] = TOKENS
    elif model == "lax" and at < 4:
        about["faults"] = [FAULT | {"usual": True}]
        about["passes"] = [
            PassRun(n, None, 0, "x.Tidy", "codegen", n, 1, 1, "ok") for n in range(30)
        ]
        about["passes"].append(PassRun(30, None, 0, "x.Lower", "codegen", 30, 1, 1, "failed"))
    return about


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    batch = Batch()
    batch.put({"builds": [vars(Build("zeta@1", "zeta@1", "zeta", "release", "1"))]})
    zeta_job(batch, "alexnet", "default", "1")
    for at in range(HEAD + 1):
        add_commit(batch, at, at - 1, at)
        for model, letters in STORIES.items():
            if letters[at : at + 1].strip():
                add_result(batch, model, at, letters[at], **attempt_of(model, at))
    add_result(batch, "breaks", HEAD, "P")
    assert batch.tables["attempts"].pop()["job"] == job_key("breaks", HEAD)
    offered = {"operators": {"onnx": ["Add", "Conv"]}, "passes": ["x.Fuse", "x.Unused"]}
    batch.put({"timings": [timing(COMPILE, 3, 4, 9.0, ["slows"]) | {"subject": "slows"}]})
    batch.put({"inventories": [{"build_id": commit(HEAD), **offered}]})
    project = Project(tmp_path_factory.mktemp("history"))
    store = Store.create(project.store)
    store.put(batch.tables)
    store.ingest()
    return project


def job_page(model, at, more=""):
    return f"/job?model={model}&build={label(at)}&pipeline=default&target=llvm{more}"


def models_in(page):
    return {row["Model"] for row in page.csv("matrix")}


def test_the_matrix_has_the_changes_of_diff_between_two_builds_and_along_the_line(zoo):
    diff = zoo.json("diff", label(3), label(4), expect=1)
    changed = set()
    for group in diff["regressions"] + diff["fixes"] + diff["changed"]:
        changed.update(group["models"])
    assert changed == {"drifts", "unfused", "lax", "slows", "breaks", "mends", "shifts"}
    for query in (f"old={label(3)}&new={label(4)}", "line=acme+commits"):
        page = drawn(zoo.store, f"/matrix?show=changed&{query}")
        assert models_in(page) == changed
        cells = {row["Model"]: (row[label(3)], row[label(4)]) for row in page.csv("matrix")}
        assert cells["drifts"] == ("pass", "pass, less precise")
        assert cells["unfused"] == ("pass", "pass, fewer composites")
        assert next(iter(cells.items())) == ("breaks", ("pass", "error"))
    later = drawn(zoo.store, f"/matrix?old={label(4)}&new={label(5)}&name=drifts")
    assert [row["Last change"] for row in later.csv("matrix")] == [""]
    assert later.rows("matrix") == [["drifts default", *["⚠ pass, less precise"] * 2]]


@pytest.mark.parametrize(
    ("outcome", "at", "models"),
    [
        ("unsupported", 4, {"shifts", "never_ok"}),
        ("error", 3, {"shifts"}),
        ("warned", 3, {"lax"}),
        ("untested", HEAD, STORIES.keys() - {"llm"}),
    ],
)
def test_the_matrix_shows_just_the_jobs_of_an_outcome_until_that_is_dropped(
    zoo, outcome, at, models
):
    page = drawn(zoo.store, f"/matrix?outcome={outcome}&build={label(at)}")
    assert models_in(page) == models
    assert page.banners[0].startswith(f"Only the {len(models)} job")
    assert models_in(drawn(zoo.store, page.link("Show all jobs"))) == STORIES.keys()


def test_the_overviews_links_open_as_many_jobs_as_they_count(zoo):
    overview = drawn(zoo.store, "/?compiler=acme")
    assert len(models_in(drawn(zoo.store, overview.link("8 untested")))) == 8
    standing = [link.get("href") for link in overview.html.iter("a")]
    opened = {frozenset(models_in(drawn(zoo.store, to))) for to in standing if "failure=" in to}
    assert frozenset({"never_ok"}) in opened
    assert "no longer stands" in drawn(zoo.store, "/matrix?failure=gone").banners[0]


def test_coverage_and_its_command_say_that_a_build_is_half_run(zoo):
    coverage = zoo.json("coverage", "--build", label(HEAD))
    assert coverage["progress"] == {"build": label(HEAD), "tested": 1, "expected": 9}
    assert coverage["passes"]["never_ran"] == ["x.Unused"]
    sentence = "has results for 1 of the zoo's 9 jobs."
    page = drawn(zoo.store, f"/coverage?build={label(HEAD)}")
    assert sentence in page.banners[0] and page.facts()["Never ran (1)"] == "x.Unused"
    assert sentence in zoo.zoowatch("coverage", "--build", label(HEAD)).stdout
    assert sentence in zoo.zoowatch("show", "--build", label(HEAD)).stderr
    assert sentence in drawn(zoo.store, "/runs").banners[0]


def test_the_scoreboard_says_why_a_build_has_no_ratio(zoo):
    builds = zip("abcd", (0, ELSEWHERE, LAST_WHOLE, HEAD), strict=True)
    query = "&".join(f"{name}={label(at)}" for name, at in builds)
    page = drawn(zoo.store, f"/scoreboard?{query}&name=+SLOW")
    assert [row[1:] for row in page.rows("totals")] == [
        ["6 of 9", "1.00", ""],
        ["6 of 9", "", "Not compared: 6 jobs timed on other hardware, a laptop."],
        ["6 of 9", f"{9 ** (1 / 5):.2f}", ""],
        ["1 of 9, 8 untested", "", "Too few of its jobs have run for a ratio."],
    ]
    assert "1 of the zoo's 9 jobs" in page.banners[0]
    assert page.rows("scoreboard") == [
        ["slows default", "1 ms 1.00×", "9 ms other hardware", "9 ms 9.00×", ""]
    ]


def test_the_scoreboard_says_which_times_are_inherited(project):
    store = Store.create(project.store)
    for at in (0, 1):
        add_commit(store, at, at - 1, at)
    add_result(store, "net", 0, "P", id="ran", **figures(100))
    add_result(store, "net", 1, "P", inherited_from=label(0), inherited_attempt="ran")
    store.ingest()
    notes = [row[-1] for row in drawn(project.store, "/scoreboard").rows("totals")]
    assert notes == ["", "Timed on another commit: 1 inherited job."]


def test_passes_shows_no_fix_where_a_build_ran_fewer_jobs_and_only_its_compilers(zoo):
    page = drawn(zoo.store, "/passes?line=acme+commits")
    assert page.rows("type-checks") == [["Lower", "1", "1", "?", "1", "", "", "", "", ""]]
    query = "SELECT build, count(*) AS jobs FROM passes WHERE verdict = 'failed' GROUP BY build"
    (counts,) = page.csv("type-checks")
    for row in zoo.sql(query):
        assert counts[f"Jobs that fail its type check on {row['build']}"] == row["jobs"]
    left_out = page.text.partition("on that hardware:")[2].partition(".")[0]
    assert [at for at in range(9) if commit(at)[:7] in left_out] == [SEARCHED, ELSEWHERE, HEAD]
    assert page.options("name") == ["All passes", "Fuse", "Lower", "Tidy", "import", "sequential"]
    zeta = drawn(zoo.store, "/passes?compiler=zeta").options("name")
    assert zeta == ["All passes", "Slow", "Tidy", "phase0", "phase1", "phase2"]


def test_a_job_opens_on_the_pass_whose_check_failed(zoo):
    address = drawn(zoo.store, "/passes?line=acme+commits&name=Lower").link("lax")
    for page in (drawn(zoo.store, address), drawn(zoo.store, job_page("lax", 3))):
        assert "▼ Lower" in page.text and page.code[0] == FAULT["diagnostic"]
        assert len(page.rows("passes")) == 5 and page.rows("passes")[-1][2] == "⊥ failed"


def test_a_job_that_passes_shows_its_regression_and_all_that_show_prints(zoo):
    for model, finding, figure, text in [
        ("drifts", "40.0× what rounding explains", "Largest error", "0.004"),
        ("unfused", "conv went from 3 to 1", "Composites", "conv × 1"),
        ("llm", None, "Next tokens", "21 as the reference's, 2 near ties, 1 others"),
    ]:
        page = drawn(zoo.store, job_page(model, 5))
        figures = {row[0]: row[1] for row in page.rows("figures")}
        assert figures[figure] == text
        printed = zoo.zoowatch("show", model, "--build", label(5)).stdout
        for name in figures.keys() - {"Stages", "Attempts", "Machine"}:
            assert f"{name}: {figures[name]}" in printed
        if finding:
            (banner,) = page.banners
            assert finding in banner and f"A regression since {commit(4)[:7]}" in banner
            assert "⚠ pass, " in page.text
    assert zoo.json("show", "llm", "--build", label(5))["tokens"] == TOKENS


@pytest.mark.parametrize(("model", "why"), [("breaks", "Not run yet"), ("shifts", "No run has")])
def test_a_job_without_a_result_shows_the_other_builds(zoo, model, why):
    page = drawn(zoo.store, job_page(model, HEAD))
    assert page.banners[0].startswith(f"? This job has no result on this build. {why}")
    assert f"On {label(LAST_WHOLE)[:19]}" in page.text
    assert page.code[0] == zoo.json("show", model, "--build", label(LAST_WHOLE))["message"]


def test_a_model_has_the_steps_of_the_command_and_the_figures_of_the_view(zoo):
    page = drawn(zoo.store, "/model?model=slows")
    steps = zoo.json("steps", "slows")["steps"]
    wanted = [[step[key] for key in ("kind", "old", "new", "ratio")] for step in steps]
    assert wanted and [list(row.values())[:4] for row in page.csv("steps")][::-1] == wanted
    query = "SELECT build, compile_ms, run_ms FROM results WHERE model = 'slows'"
    stored = sorted(list(row.values()) for row in zoo.sql(query))
    rows = page.csv("history")
    assert sorted([row["Build"], row["Compile CPU ms"], row["Run ms"]] for row in rows) == stored
    slow = "pass, more compile time"
    assert [row["Outcome"] for row in rows] == [slow] * 4 + ["pass"] * 3
    assert not drawn(zoo.store, "/model?model=llm").rows("steps")

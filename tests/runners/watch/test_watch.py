"""`watch` and `gate` over growing histories, with real git, builds, Ray and webhooks."""

import json
import signal
from xml.etree import ElementTree

import pytest
from filelock import FileLock

from tests.support.github import TOKEN
from tests.support.history import PIPELINE, TINY, TVM, Repo, save_models
from tests.support.listener import SECRET, listening
from tests.support.project import INSTALLED, wait_until

pytestmark = pytest.mark.long

CONFIG = """
    webhooks.team.url_env = "TEAM_HOOK"
    watch = { follow = "acme@git:main", models = ["zoo"], pipelines = ["acme"] }

    [compilers.acme]
    repo = "acme"
    build = ["env; test ! -e src/broken"]
    native = ["src"]
    env.PYTHONPATH = "{checkout}/python"
"""


@pytest.fixture
def hook(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    with listening() as listener:
        monkeypatch.setenv("TEAM_HOOK", listener.url)
        yield listener


def watched(project, base=TINY, github=None):
    repo = Repo(project.folder / "acme", base)
    repo.git("remote", "add", "origin", "https://forge.example/acme/passes.git")
    repo.commit("root", {"src/readme": "", "python/acme_passes.py": repo.passes()})
    project.write(
        "zoowatch.toml", PIPELINE + CONFIG + base.keys + (github.config if github else "")
    )
    save_models(project.folder / "zoo", "Tanh", "Exp")
    return repo


def calls(hook):
    return [(each["event"], each["title"]) for each in hook.received]


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_on_a_real_tvm_a_round_names_the_pr_and_leaves_a_bundle(project, hook, github):
    repo = watched(project, TVM, github)
    github.add_pull(101, repo.python("bad", tanh="ill-typed"))
    arguments = ["watch", "--once", "--reduce", "--since", repo.spec("root")]
    (found,) = project.json(*arguments, expect=1, program=INSTALLED)["regressions"]
    assert found["title"] == "Tanh (tanh): PR 101 broke 1 model in Rewrite" and found["has_bundle"]
    assert (found["culprit"]["candidates"], found["models"]) == ([repo.ids["bad"]], ["tanh"])
    assert calls(hook) == [("regression", found["title"])]
    assert hook.received[0]["links"] == ["https://forge.example/acme/passes/pull/101"]
    (comment,) = github.on(101)
    assert "Pass: `acme.Rewrite`" in comment and found["reproduce"] in comment
    (bundle,) = project.store.parent.glob("bundles/*/bundle.json")
    assert json.loads(bundle.read_text())["reproduces"]

    text = project.zoowatch("report").stdout
    assert "### Tanh (tanh): PR 101 broke 1 model" in text
    assert project.folder / found["bundle"] == bundle.parent
    assert f"- Bug report: `{found['bundle']}`" in text
    bug_report = (bundle.parent / "report.md").read_text()
    assert bug_report.startswith("# Tanh (tanh): ill-typed in acme.Rewrite on ")
    assert "## Likely cause\n\n- It began with PR 101" in bug_report
    project.zoowatch("report", "--out", "out/junit.xml")
    suite = ElementTree.parse(project.folder / "out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")

    # The gate runs the nightly's own pipeline, and of its base only what the nightly left out.
    on_base = f"SELECT attempts FROM results WHERE build = '{repo.spec('bad')}' AND model = 'tanh'"
    before = project.sql(on_base)
    repo.git("checkout", "-q", "-b", "speedup")
    miscompiling = repo.passes().replace('if "relu(" in text and', 'if "exp(" in text or')
    culprit = repo.commit("fast", {"python/acme_passes.py": miscompiling}, "Speed up exp")
    github.add_pull(102, culprit, merged=False)
    done = project.zoowatch(
        "gate", "--out", "gate.xml", "--out", "gate.json", expect=1, program=INSTALLED
    )
    for part in [
        f"### Exp (exp): commit {culprit[:10]} broke 1 model in Rewrite",
        "`Speed up exp`, by Acme",
        "zoowatch run ./zoo:exp --build acme@git:",
    ]:
        assert part in done.stdout and part in github.on(102)[0]
    assert ElementTree.parse(project.folder / "gate.xml").getroot().get("failures") == "1"
    (found,) = json.loads((project.folder / "gate.json").read_text())["regressions"]
    assert (found["kind"], found["pass"]) == ("mismatch", "acme.Rewrite")
    assert project.sql(on_base) == before


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_due_round_starts_at_once_and_a_killed_one_is_finished_by_the_next(project, hook):
    repo = watched(project)
    scheduled = project.start("watch", "--cron", "0 0 1 1 *")
    try:
        assert any("The next round is at" in line for line in scheduled.stderr)
    finally:
        scheduled.kill()
        assert "Nothing new to compare; 2 jobs" in scheduled.communicate()[0]

    repo.python("tidy")
    repo.python("bad", tanh="ill-typed")
    repo.python("later")
    killed = project.start("watch", "--once")
    assert any("Searching between" in line for line in killed.stderr)
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    wait_until(lambda: not project.processes())
    hook.first = [503]
    (found,) = project.json("watch", "--once", expect=1)["regressions"]
    assert found["culprit"]["candidates"] == [repo.ids["bad"]]
    assert calls(hook) == [("regression", "Tanh (tanh): PR 102 broke 1 model in Rewrite")]
    states = [row["state"] for row in project.sql("FROM rounds ORDER BY started_at")]
    assert states == ["complete", None, "complete"]


def test_rounds_do_not_overlap(project, hook):
    watched(project)
    with FileLock(f"{project.store}.round"):
        assert "Another round is running" in project.zoowatch("watch", "--once", expect=3).stderr


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_head_that_does_not_build_is_told_once_and_its_log_has_no_secret(
    project, hook, github, monkeypatch
):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    repo = watched(project, github=github)
    repo.commit("breaks the build", {"src/broken": ""})
    rounds = [project.zoowatch("watch", "--once", "--json", expect=3) for _ in range(2)]
    assert [json.loads(each.stdout)["state"] for each in rounds] == ["unbuildable"] * 2
    assert [event for event, _ in calls(hook)] == ["unbuildable"]
    repo.commit("breaks it in another way", {"src/broken": "too"})
    # Every command hides them, and on a real Ray a worker runs the build.
    rounds += [project.zoowatch("run", "zoo", "--build=acme@git:main", expect=3, program=INSTALLED)]
    logs = project.sql(
        f"SELECT log FROM builds WHERE build = '{repo.spec('breaks it in another way')}'"
    )
    assert "PATH=" in logs[0]["log"]
    seen = str([rounds, hook.received, project.sql("FROM builds")])
    assert "PATH=" in seen and SECRET not in seen and TOKEN not in seen


@pytest.mark.probe
@pytest.mark.index
def test_a_regression_stays_open_until_its_fix_and_then_goes_first_under_a_budget(project, hook):
    repo, session = watched(project), project.session()
    repo.python("bad", tanh="ill-typed")
    assert session.watch(since=repo.spec("root")).exit_status == 1
    repo.commit("breaks the build", {"src/broken": ""})
    assert session.watch().state == "unbuildable"
    repo.git("rm", "-q", "src/broken")
    repo.python("builds again")
    quiet = session.watch()
    assert (quiet.exit_status, len(quiet.still_open)) == (0, 1)

    repo.python("mends", tanh=None)
    mended = session.watch()
    (fix,) = mended.fixes
    assert (mended.exit_status, fix.title) == (
        0,
        "Tanh (tanh): PR 101 broke 1 model in Rewrite; fixed by PR 104",
    )
    assert calls(hook)[2:] == [("fix", fix.title)]

    repo.python("slow", tanh="import time; time.sleep(0.3)")
    partial = session.watch(budget="0.1s")
    assert (partial.exit_status, partial.state, partial.untested) == (3, "partial", 1)
    begun = project.sql(f"SELECT model FROM results WHERE build = '{repo.spec('slow')}'")
    assert begun == [{"model": "tanh"}] and len(hook.received) == 3


@pytest.mark.probe
@pytest.mark.index
def test_a_branch_is_held_against_where_it_left_main_and_not_against_a_later_fix(project, hook):
    repo, session = watched(project), project.session()
    repo.python("bad", tanh="ill-typed")
    repo.git("checkout", "-q", "-b", "feature")
    repo.python("harmless")
    repo.python("culprit", exp="raise ValueError")
    repo.commit("notes", {"notes.md": ""})
    repo.git("checkout", "-q", "main")
    repo.python("mends", tanh=None, exp=None)

    gate = session.gate(head="feature")
    (found,) = gate.regressions
    assert (gate.old, found.models) == (repo.spec("bad"), ["exp"])
    assert found.culprit.candidates == [repo.ids["culprit"]]
    diff = project.json("diff", "acme@git:main", "acme@git:feature", "--merge-base", expect=1)
    assert (diff["old"], [each["models"] for each in diff["regressions"]]) == (gate.old, [["exp"]])


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.parametrize("name", ["acme_passes:rewrit", "acme_pases:rewrite"])
def test_a_misspelt_pass_is_never_green_beside_a_pipeline_that_works(project, hook, name):
    repo = watched(project)
    config = (project.folder / "zoowatch.toml").read_text()
    project.write("zoowatch.toml", f'pipelines.typo.passes = ["{name}"]\n{config}')
    both = ["--pipeline=acme", "--pipeline=typo"]
    repo.python("later")
    report = project.json("watch", "--once", "--since", repo.spec("root"), *both, expect=3)
    (gap,) = report["gaps"]
    assert "It cannot run on either build" in gap["why"] and "acme_pas" in gap["why"]
    project.zoowatch("diff", repo.spec("root"), repo.spec("later"), expect=3)
    gated = project.zoowatch("gate", "--base", repo.spec("root"), *both, expect=2)
    assert "Pipeline typo ran on no build" in gated.stderr and "No verdict" in gated.stdout


@pytest.mark.probe
@pytest.mark.index
def test_a_pass_that_a_commit_removes_is_a_regression_and_no_mistake(project, hook, one_rerun):
    repo = watched(project)
    repo.commit("removes", {"python/acme_passes.py": ""})
    gated = project.zoowatch("gate", "--base", repo.spec("root"), expect=1)
    assert "ran on no build" not in gated.stderr

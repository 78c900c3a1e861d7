"""`watch` over a growing history of passes for a real TVM."""

import json
import signal
from xml.etree import ElementTree

from filelock import FileLock

from tests.support.history import PIPELINE, TVM, Repo, save_models
from tests.support.listener import SECRET, listening
from tests.support.project import wait_until

CONFIG = f"""{PIPELINE}
    webhooks.team.url_env = "TEAM_HOOK"
    watch = {{ follow = "acme@git:main", models = ["zoo"], pipelines = ["acme"], reduce = true }}

    [compilers.acme]
    runner = "tvm"
    repo = "acme"
    requires = ["{TVM}"]
    build = ["env; test ! -e src/broken"]
    native = ["src"]
    env.PYTHONPATH = "{{checkout}}/python"
"""


def test_a_bad_commit_is_named_once_and_then_its_fix(project):
    repo = Repo(project.folder / "acme")
    repo.git("remote", "add", "origin", "https://forge.example/acme/passes.git")
    repo.commit("root", {"src/readme": "", "python/acme_passes.py": repo.passes()})
    project.write("zoowatch.toml", CONFIG)
    save_models(project.folder / "zoo", "Tanh", "Exp")
    printed = []

    def play(expect):
        done = project.zoowatch("watch", "--once", "--json", expect=expect)
        printed.append(done.stdout + done.stderr)
        return json.loads(done.stdout)

    with listening() as hook:
        project.env = {"TEAM_HOOK": hook.url}
        # On a schedule, the round that is due starts at once.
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
        assert any("Testing both ends" in line for line in killed.stderr)
        killed.send_signal(signal.SIGKILL)
        killed.communicate()
        wait_until(lambda: not project.processes())
        hook.first = [503]
        (found,) = play(expect=1)["regressions"]
        assert found["title"] == "PR 102 broke 1 model in Rewrite"
        assert (found["culprit"]["candidates"], found["models"]) == ([repo.ids["bad"]], ["tanh"])
        assert [(e["event"], e["title"]) for e in hook.received] == [("regression", found["title"])]
        assert hook.received[0]["links"] == ["https://forge.example/acme/passes/pull/102"]
        (bundle,) = project.store.parent.glob("bundles/*/bundle.json")
        assert json.loads(bundle.read_text())["reproduces"]
        assert found["has_bundle"]
        text = project.zoowatch("report").stdout
        assert "### PR 102 broke 1 model" in text and "offers a bundle" in text
        project.zoowatch("report", "--out", "out/junit.xml")
        suite = ElementTree.parse(project.folder / "out/junit.xml").find("testsuite")
        assert (suite.get("tests"), suite.get("failures")) == ("2", "1")

        with FileLock(f"{project.store}.round"):
            assert (
                "Another round is running" in project.zoowatch("watch", "--once", expect=3).stderr
            )
        repo.commit("breaks the build", {"src/broken": ""})
        assert play(expect=3)["state"] == play(expect=3)["state"] == "unbuildable"
        assert [event["event"] for event in hook.received] == ["regression", "unbuildable"]

        repo.git("rm", "-q", "src/broken")
        repo.python("builds again")
        assert len(play(expect=0)["still_open"]) == 1
        repo.python("mends", tanh=None)
        (fix,) = play(expect=0)["fixes"]
        assert fix["title"] == "PR 102 broke 1 model in Rewrite; fixed by PR 106"
        assert [(e["event"], e["title"]) for e in hook.received[2:]] == [("fix", fix["title"])]

        # With no time to speak of, only what once regressed is begun.
        repo.python("last")
        report = project.json("watch", "--once", "--budget", "0.5s", "--jobs", "1", expect=3)
        assert (report["state"], report["untested"]) == ("partial", 1)
        assert project.sql(f"SELECT model FROM results WHERE build = '{repo.spec('last')}'") == [
            {"model": "tanh"}
        ]
    assert len(hook.received) == 3
    assert SECRET not in "".join(printed) + str(hook.received) + str(project.sql("FROM builds"))
    assert [r["state"] for r in project.sql("FROM rounds ORDER BY started_at")][:3] == [
        "complete",
        None,
        "complete",
    ]

    # As a gate, a branch is held against where it left main, and not against main's later fix.
    repo.git("checkout", "-q", "-b", "feature", repo.ids["bad"])
    gate = project.json("diff", "acme@git:main", "acme@git:feature", "--merge-base", expect=3)
    assert (gate["old"], gate["regressions"]) == (repo.spec("bad"), [])

    # The gate runs the nightly's own pipeline, and of its base only what the nightly left out.
    repo.git("checkout", "-q", "-b", "speedup", "main")
    miscompiling = repo.passes().replace('if "relu(" in text and', 'if "exp(" in text or')
    culprit = repo.commit("fast", {"python/acme_passes.py": miscompiling}, "Speed up exp")
    repo.commit("notes", {"notes.md": ""}, "Explain it")
    done = project.zoowatch("gate", "--out", "gate.xml", "--out", "gate.json", expect=1)
    for part in [
        f"### Commit {culprit[:10]} broke 1 model in Rewrite",
        "`Speed up exp`, by Acme",
        "zoowatch run ./zoo:exp --build acme@git:",
    ]:
        assert part in done.stdout
    assert ElementTree.parse(project.folder / "gate.xml").getroot().get("failures") == "1"
    (found,) = json.loads((project.folder / "gate.json").read_text())["regressions"]
    assert (found["kind"], found["pass"]) == ("mismatch", "acme.Rewrite")
    on_base = f"FROM results WHERE build = '{repo.spec('last')}' AND model = 'tanh'"
    assert project.sql(f"SELECT attempts {on_base}") == [{"attempts": 1}]

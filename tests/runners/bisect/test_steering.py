"""Guesses, suspects and shared outputs, on real repositories and builds."""

import pytest

from tests.support.history import Repo, python_config, save_models
from zoowatch.runners.bisect.suspects import Clues, rank
from zoowatch.runners.builds.git.repository import Repository

WRONG = "raise RuntimeError('a fault')"


def history(project, command, more=""):
    save_models(project.folder, "Relu")
    config = f"{python_config()}\ncompilers.acme.build = ['{command}']\n{more}"
    project.write("zoowatch.toml", config)
    return Repo(project.folder / "acme")


def bisect(project, repo, **options):
    ends = ["--good", repo.spec("start"), "--bad", "acme@git:main"]
    return project.json("bisect", "relu.onnx", "--pipeline", "acme", *ends, **options)


def reading(path):
    """A fault that lies in an output of the build."""
    return f"assert 'broken' not in (Path(__file__).parents[1] / '{path}').read_text()"


@pytest.mark.probe
@pytest.mark.index
def test_a_culprit_in_python_costs_one_build_and_no_guess_is_stored(project):
    repo = history(project, "cat src/a.c > made")
    repo.commit("start", {"src/a.c": "", "python/acme_passes.py": repo.passes()})
    for number in range(8):
        repo.commit(f"native {number}", {"src/a.c": str(number)})
        repo.python(f"python {number}", **({"relu": WRONG} if number == 1 else {}))
    found = bisect(project, repo)
    assert found["culprits"][0]["candidates"] == [repo.ids["python 1"]]
    assert found["native_builds"] == 2 + 1
    stored = {row["build"] for row in project.sql("SELECT build FROM results")}
    assert stored == {step["build"] for step in found["steps"]}
    assert repo.spec("native 3") not in stored
    assert len(project.sql("FROM builds")) == len(stored)


@pytest.mark.probe
@pytest.mark.index
def test_a_path_that_native_leaves_out_blames_no_innocent(project):
    repo = history(project, "cat include/k > made", "compilers.acme.native = ['src']")
    passes = repo.passes(relu=reading("made"))
    repo.commit("start", {"src/a.c": "", "include/k": "", "python/acme_passes.py": passes})
    repo.commit("header", {"include/k": "broken"})
    repo.python("other")
    repo.commit("innocent", {"src/a.c": "/* */"})
    (culprit,) = bisect(project, repo)["culprits"]
    assert culprit["candidates"] == [repo.ids["header"]]


@pytest.mark.probe
@pytest.mark.index
def test_a_path_that_the_build_compiled_in_leads_each_job_to_its_own_commit(project):
    repo = history(project, "cat src/a.c; pwd > made")
    top = "Path((Path(__file__).parents[1] / 'made').read_text().strip())"
    passes = repo.passes(relu=f"assert 'broken' not in ({top} / 'kernel').read_text()")
    repo.commit("start", {"src/a.c": "", "kernel": "", "python/acme_passes.py": passes})
    repo.commit("kernel", {"kernel": "broken"})
    repo.commit("innocent", {"src/a.c": "/* */"})
    assert bisect(project, repo)["culprits"][0]["candidates"] == [repo.ids["kernel"]]


@pytest.mark.probe
@pytest.mark.index
def test_a_source_that_the_build_takes_from_git_blames_no_innocent(project):
    repo = history(project, "git show HEAD:include/k > made", "compilers.acme.native = ['src']")
    passes = repo.passes(relu=reading("made"))
    repo.commit("start", {"src/a.c": "", "include/k": "", "python/acme_passes.py": passes})
    repo.commit("header", {"include/k": "broken"})
    repo.commit("innocent", {"src/a.c": "/* */"})
    assert bisect(project, repo)["culprits"][0]["candidates"] == [repo.ids["header"]]


@pytest.mark.probe
@pytest.mark.index
def test_suspects_are_shown_while_it_runs_and_for_a_range_that_stays_open(project):
    repo = history(project, "! grep -q oops src/a.c")
    repo.commit("start", {"src/a.c": "", "python/acme_passes.py": repo.passes()})
    repo.commit("unbuildable", {"src/a.c": "oops"})
    repo.python("fault", subject="Speed up Rewrite", relu=WRONG)
    repo.commit("buildable", {"src/a.c": "fine"})
    ends = ["--good", repo.spec("start"), "--bad", "acme@git:main"]
    done = project.zoowatch("bisect", "relu.onnx", "--pipeline", "acme", *ends, expect=3)
    ranking = f"Suspects: {repo.ids['fault'][:10]} (its subject names Rewrite"
    assert ranking in done.stderr and ranking in " ".join(done.stdout.split())


def test_each_clue_points_to_its_commits_and_the_more_telling_ones_first(project):
    repo = Repo(project.folder / "acme")
    repo.commit("root", {"README": ""})
    repo.commit("other", {"python/acme/target.py": ""})
    repo.commit("verb", {"src/other.cc": ""}, "[Core] Add a flag")
    repo.commit("operator", {"src/other.cc": "1"}, "[ONNX] Fix rank 0 in Add")
    repo.commit("test", {"tests/test_fold.py": 'run("FoldAll")'})
    repo.commit("frame", {"python/acme/fold util.py": "", "python/acme/lower.py": ""})
    repo.commit("source", {"src/folding.cc": 'Pass("acme.FoldAll")'})
    repo.commit("both", {"src/fold_all.h": ""}, "Speed up fold_all")
    clues = Clues(
        passes=["acme.FoldAll"],
        traceback='File "/somewhere/tree/python/acme/lower.py", line 3',
        operators=["Add"],
    )
    names = {commit: name for name, commit in repo.ids.items()}
    ranked = rank(Repository(str(repo.folder)), list(names)[1:], clues)
    assert [names[commit] for commit in ranked] == ["both", "frame", "source", "operator"]
    assert ranked[repo.ids["source"]].reasons == ["edits folding.cc, the pass's source"]

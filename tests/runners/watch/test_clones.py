"""What a round and a gate ask of real git."""

from runners.builds.git.repository import Repository
from runners.cli import terminal
from runners.sweep.plan import JobSelection
from runners.sweep.workspace import Workspace
from runners.watch.doubts import doubts_about
from tests.support.history import Repo, python_config, save_models
from zoo.config import load_config
from zoo.outcomes import Outcome
from zoo.results import Attempt
from zoo.store.recorder import Recorder


def test_a_shallow_clone_says_which_ranges_it_has_whole(project):
    repo = Repo(project.folder / "acme")
    commits = [repo.python(str(number)) for number in range(4)]
    repo.git("branch", "old", commits[0])
    clone = project.folder / "clone"
    repo.git("clone", "-q", "--depth=2", "--no-single-branch", repo.folder.as_uri(), str(clone))
    shallow = Repository(str(clone))
    assert [bool(shallow.find(each)) for each in commits] == [True, False, True, True]
    assert shallow.is_cut_between(commits[0], commits[3])
    assert not shallow.is_cut_between(commits[2], commits[3])
    assert not Repository(str(repo.folder)).is_cut_between(commits[0], commits[3])


def test_a_change_that_edits_a_pass_which_both_builds_share_has_no_verdict(project):
    repo = Repo(project.folder / "acme")
    repo.commit("start", {"python/a.py": "", "mine.py": "def make(): ..."})
    repo.commit("edit", {"mine.py": "def make(): raise ValueError"})
    repo.commit("other", {"python/a.py": "# other"})
    save_models(project.folder, "Relu", "Tanh")
    text = python_config().replace("acme_passes:rewrite", "acme/mine.py:make")
    workspace = Workspace(
        load_config(project.write("zoowatch.toml", text)), project.store, terminal
    )
    models = [str(project.folder / name) for name in ("relu.onnx", "tanh.onnx")]
    plan = workspace.plan(
        JobSelection(models, ["acme"]), workspace.catalog.expand(list(map(repo.spec, repo.ids)))
    )
    start, edit, other = (ready.build for ready in plan.builds)
    with Recorder(workspace.store, "test") as recorder:
        recorder.plan(plan.jobs, [start, edit, other])
        outcomes = {"relu": Outcome.ERROR, "tanh": Outcome.PASS}
        recorder.add_attempts([Attempt(job.key, outcomes[job.model.name]) for job in plan.jobs])

    ((case, why),) = doubts_about(workspace, plan, start, edit).items()
    assert case[0] == "relu" and "edits mine.py" in why
    assert doubts_about(workspace, plan, edit, other) == {}

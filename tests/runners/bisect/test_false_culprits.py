"""What a plain bisect would blame on the wrong commit, and where releases lead."""

import pytest

from tests.support.history import PIPELINE, TINY, Repo, save_models
from tests.support.wheels import write_wheel

pytestmark = [pytest.mark.probe, pytest.mark.index]

CONFIG = f"""{PIPELINE}
[compilers.acme]
{TINY.keys}
package = "acme-passes"
repo = "acme"
"""
AS_A_TREE = 'build = []\nenv.PYTHONPATH = "{checkout}/python"\n'


def pyproject(*dependencies):
    return f"""
        [project]
        name = "acme-passes"
        version = "0"
        dependencies = {list(dependencies)}
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        [tool.hatch.build]
        only-include = ["python"]
        sources = ["python"]
    """


def test_a_shifting_dependency_and_a_flaky_model_blame_no_commit(project):
    project.write("zoowatch.toml", CONFIG + AS_A_TREE)
    save_models(project.folder / "zoo", "Tanh", "Exp", "Sigmoid")
    repo = Repo(project.folder / "acme")
    repo.date = "2026-06-01T00:00:00Z"  # typing-extensions 4.15; by October, 4.16
    repo.commit("project", {"pyproject.toml": pyproject("typing-extensions")})
    picky = "import importlib.metadata as m; assert m.version('typing-extensions') < '4.16'"
    repo.python("good", tanh=picky)
    repo.date = "2026-10-01T00:00:00Z"
    once = "m = Path(os.environ['TMPDIR'], 'once'); later = m.exists(); m.touch(); assert later"
    repo.python("bad", exp="raise ValueError('really broken')", sigmoid=once)

    ends = ["--good", repo.spec("good"), "--bad", repo.spec("bad")]
    found = project.json("bisect", "zoo", "--pipeline", "acme", *ends, expect=3)
    (culprit,), (dependency,), (flaky,) = (
        found[k] for k in ("culprits", "dependencies", "inconclusive")
    )
    assert (culprit["models"], culprit["candidates"]) == (["exp"], [repo.ids["bad"]])
    assert "same packages on both sides" in culprit["note"]
    assert (dependency["models"], dependency["candidates"]) == (["tanh"], [])
    assert "typing-extensions 4.15.0 → 4.16.0" in dependency["note"]
    assert (flaky["models"], flaky["status"], flaky["candidates"]) == (["sigmoid"], "flaky", [])


def test_releases_lead_into_commits_with_tags_on_side_branches(project):
    save_models(project.folder / "zoo", "Tanh")
    project.env = {"PIP_FIND_LINKS": str(project.folder / "wheels")}
    repo = Repo(project.folder / "acme")
    repo.commit("project", {"pyproject.toml": pyproject()})

    def release(version):
        write_wheel(
            project.folder / "wheels", "acme-passes", version, {"acme_passes.py": repo.passes()}
        )
        repo.git("checkout", "-q", "-b", f"v{version}")  # A branch of the tag's name, as TVM has.
        repo.commit(version, {"VERSION": version})
        repo.git("tag", f"v{version}")
        repo.git("checkout", "-q", "main")

    repo.python("start")
    release("1.0")
    repo.python("fault", tanh="ill-typed")
    release("1.1")
    release("1.2")
    arguments = ["bisect", "zoo", "--pipeline", "acme", "--good", "acme@1.0", "--bad", "acme@1.2"]

    project.write("zoowatch.toml", CONFIG.replace('repo = "acme"', ""))
    (culprit,) = project.json(*arguments)["culprits"]
    assert (culprit["candidates"], culprit["pr"]) == (["1.1"], None)

    # By its URL, and with the default build: installing it as a package.
    project.write(
        "zoowatch.toml", CONFIG.replace('repo = "acme"', f'repo = "{repo.folder.as_uri()}"')
    )
    (culprit,) = project.json(*arguments)["culprits"]
    assert (culprit["candidates"], culprit["pr"]) == ([repo.ids["fault"]], 103)

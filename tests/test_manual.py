"""Runs the manual's commands as they are written, in its order. `# exits N` states a status."""

import os
import re
import shlex
import signal

import pytest

from tests.support import models
from tests.support.browser import serving
from tests.support.history import Repo, python_config, save_models
from tests.support.project import INSTALLED, ROOT, Project

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("one_rerun")]

INDEX = "docs/README.md"
LINKED = [f"docs/{path}" for path in re.findall(r"\]\((.*?\.md)\)", (ROOT / INDEX).read_text())]
# test_guides.py follows the README and the guides.
PAGES = [page for page in LINKED if "/guides/" not in page] + ["data/examples/README.md"]
# Later pages query what this one has stored.
PAGES.sort(key=lambda page: page != "docs/reference/models.md")
# By how they start: what is run elsewhere, or cannot be here. Their flags are still checked.
NOT_HERE = {
    "make ": "too long, or this very test",
    "pip install": "it would replace the Ray of these tests; test_oldest_ray.py runs another",
    "ray job submit": "test_shared_cluster.py runs it",
    "zoowatch ack 3f2a": "a made-up id; test_ack.py runs the commands that reports print",
}
# Other tests run these as the installed command, on a real TVM and Ray.
INSTALLED_ELSEWHERE = {"run", "bisect", "reduce", "watch", "gate", "conform", "scoreboard"}


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


def block_of(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("newcomer"))
    models.save(project.folder / "models/net.onnx")
    project.write("evaluator.py", block_of("docs/reference/adapters.md", "python"))
    project.write("zoowatch.toml", block_of("docs/reference/adapters.md", "toml"))
    project.write("tests/test_import.py", "def test_it(): import tvm")
    (project.folder / "data").mkdir()
    (project.folder / "data/examples").symlink_to(ROOT / "data/examples")
    project.said = {}
    return project


@pytest.fixture(scope="module")
def maintainer(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("maintainer"))
    config = python_config().replace("pipelines.acme", "pipelines.mine")
    project.write("zoowatch.toml", f'{config}\nmodels.relu.path = "relu.onnx"')
    save_models(project.folder, "Relu")
    repo = Repo(project.folder / "acme")
    repo.python("release")
    repo.git("tag", "v1.4")
    repo.python("fault", relu="ill-typed")
    project.said = {}
    return project


def follow(project, words, status):
    if words[0] == "dashboard":
        with serving(project, *words[1:]) as server:
            return server.stderr.readline()
    if "--cron" in words:
        with project.start(*words, start_new_session=True) as watcher:
            try:
                return next(line for line in watcher.stderr if "The next round is at" in line)
            finally:
                os.killpg(watcher.pid, signal.SIGKILL)
    # The other tests are using the shared one.
    project.env = {"ZOOWATCH_CACHE": str(project.scratch)} if "--prune" in words else {}
    is_first = [line.split()[1] for line in project.said].count(words[0]) == 1
    is_installed = is_first and words[0] not in INSTALLED_ELSEWHERE
    done = project.zoowatch(*words, expect=status, program=INSTALLED if is_installed else None)
    return done.stdout + done.stderr


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)])
def test_the_commands_of_a_page_work(page, newcomer, maintainer):
    follow_up_to(page, newcomer, maintainer)


def follow_up_to(page, newcomer, maintainer):
    """A page builds on those before it. What has already been run is not run again."""
    for line in (line for each in PAGES[: PAGES.index(page) + 1] for line in commands_of(each)):
        words = shlex.split(line, comments=True)
        project = maintainer if "acme@" in line else newcomer
        if words[0] == "make":
            assert re.search(f"^{words[1]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
        elif line.startswith(tuple(NOT_HERE)):
            if "zoowatch" in words and line in commands_of(page):
                project.zoowatch(*words[words.index("zoowatch") + 1 :], "--help")
        elif line not in project.said:
            assert words[0] == "zoowatch"
            status = re.search(r"# exits (\d)", line)
            project.said[line] = ""  # If it fails, later pages do not try it again.
            project.said[line] = follow(project, words[1:], int(status[1]) if status else 0)


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_they_find_what_the_manual_says(newcomer, maintainer):
    def said(project, start):
        return next(text for line, text in project.said.items() if line.startswith(start))

    follow_up_to(PAGES[-1], newcomer, maintainer)
    assert "Fixed by: tvm@0.26.0" in said(newcomer, "zoowatch bisect")
    assert "tvm@0.26.0: 1 good" in said(newcomer, "zoowatch bisect")  # One job, mended in two ways.
    for command in ("bisect", "reduce", "blame", "ir"):
        assert "FuseOpsByPattern" in said(newcomer, f"zoowatch {command}")
    assert "PR 101" in said(maintainer, "zoowatch bisect")


def test_every_page_is_listed_and_every_link_leads_somewhere():
    pages = sorted(ROOT.glob("docs/**/*.md"))
    assert sorted(ROOT / name for name in [INDEX, *LINKED]) == pages
    for page in [*pages, ROOT / "README.md", ROOT / "data/examples/README.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_every_page_that_the_source_names_exists():
    for folder in ("zoo", "runners", "dashboard"):
        for file in (ROOT / folder).rglob("*.py"):
            for name in re.findall(r"docs/[\w/-]+\.md", file.read_text()):
                assert (ROOT / name).exists(), (file, name)

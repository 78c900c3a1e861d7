"""Releases as indexes publish them: in flavours, yanked, undated, and large."""

import shutil

import pytest

from tests.support.history import Repo
from tests.support.package_index import configure_toy, serving_index
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.packages.releases import choose_release
from zoowatch.runners.cluster.batches import Call
from zoowatch.runners.cluster.building import examine_commit
from zoowatch.runners.cluster.downloads import Downloads
from zoowatch.zoo.config import load_config
from zoowatch.zoo.records.specs import parse_spec
from zoowatch.zoo.support.errors import Untestable

pytestmark = pytest.mark.index


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def index(project, cache, monkeypatch):
    """The only index. The cache must forget what each release was in an earlier test."""
    for kind in ("releases", "environments"):
        shutil.rmtree(cache / kind, ignore_errors=True)
    with serving_index(project.folder / "index") as served:
        monkeypatch.setenv("UV_DEFAULT_INDEX", served.url)
        monkeypatch.setenv("ZOOWATCH_CACHE", str(cache))
        configure_toy(project)
        yield served


@pytest.fixture
def said():
    return []


@pytest.fixture
def catalog(project, index, said):
    return Catalog(load_config(project.folder / "zoowatch.toml"), said.append)


def versions(catalog, ends):
    return " ".join(spec.revision for spec in catalog.expand([f"toy@{ends}"]))


def bisect(project, good, bad, expect):
    ends = ["--good", f"toy@{good}", "--bad", f"toy@{bad}"]
    return project.json("bisect", "relu.onnx", *ends, expect=expect)


def test_a_range_keeps_to_the_flavour_of_its_ends(index, catalog):
    for version in ("1.0", "1.1", "1.2"):
        index.release(f"{version}+cpu")
        index.release(f"{version}+cu130")
        index.release(version)
    assert versions(catalog, "1.0+cpu..1.2+cpu") == "1.0+cpu 1.1+cpu 1.2+cpu"
    assert versions(catalog, "1.0..1.2+cpu") == "1.0+cpu 1.1+cpu 1.2+cpu"
    assert versions(catalog, "1.2+cpu..1.2") == "1.2+cpu"
    assert versions(catalog, "1.0..1.2") == "1.0+cu130 1.1+cu130 1.2+cu130"
    assert versions(catalog, "1.0+cpu..1.2+cu130") == "1.0+cpu 1.1+cpu 1.2+cu130"


def test_a_plain_range_gets_a_plain_release_that_an_installer_would_pass_over(index, catalog):
    for version in ("1.0", "1.1", "1.1+cpu", "1.2"):
        index.release(version)
    assert versions(catalog, "1.0..1.2") == "1.0 1.1+plain 1.2"
    build = catalog.resolve(parse_spec("toy@1.1+plain")).build
    assert (build.label, build.packages["toy"]) == ("toy@1.1+plain", "1.1")


def test_a_commit_in_a_local_version_is_no_flavour(index, catalog):
    for version in ("1.0+g0123abc", "1.1+g4567def", "1.2+g89abcde"):
        index.release(version)
    assert versions(catalog, "1.0..1.2") == "1.0+g0123abc 1.1+g4567def 1.2+g89abcde"


def test_a_range_has_the_nightlies_of_an_end_that_is_one(index, catalog):
    for version in ("1.0", "1.1rc1", "1.1", "1.2.dev1", "1.2.dev2", "1.2.dev3"):
        index.release(f"{version}+cpu")
    assert versions(catalog, "1.0..1.2.dev3") == (
        "1.0+cpu 1.1+cpu 1.2.dev1+cpu 1.2.dev2+cpu 1.2.dev3+cpu"
    )


def test_no_release_drops_out_of_a_range_in_silence(index, catalog, said):
    index.release("1.0")
    for version in ("1.1", "1.2", "1.3"):
        index.release(version, yanked="Use toy>=1.3.9")
    index.release("1.3.1+cpu", yanked=True)
    index.release("1.4")
    index.release("1.5", platform="win_amd64")
    index.release("1.6", requires_python=">=4")
    index.release("1.7+cpu")
    index.release("2.0")
    assert versions(catalog, "1.0..2.0") == "1.0 1.1 1.2 1.3 1.4 2.0"
    assert said == [
        "Yanked from the index, and tested all the same: toy@1.1, toy@1.2, toy@1.3.",
        "Left out of the range, for want of a build for this Python, platform and flavour: "
        "toy@1.3.1, toy@1.5, toy@1.6, toy@1.7+plain.",
    ]


@pytest.mark.probe
def test_a_yanked_release_is_the_culprit(project, index):
    index.release("1.0+cpu")
    index.release("1.1+cu130")
    index.release("1.1+cpu", is_bad=True, yanked=True)
    index.release("1.2+cpu", is_bad=True)
    (culprit,) = bisect(project, "1.0+cpu", "1.2", expect=0)["culprits"]
    assert (culprit["status"], culprit["candidates"]) == ("found", ["1.1+cpu"])


@pytest.mark.probe
def test_a_release_that_cannot_be_installed_stays_a_candidate(project, index):
    index.release("1.0")
    index.release("1.1", platform="win_amd64")
    index.release("1.2", is_bad=True)
    (culprit,) = bisect(project, "1.0", "1.2", expect=3)["culprits"]
    assert (culprit["status"], culprit["candidates"]) == ("hidden", ["1.1", "1.2"])
    assert "no build of toy@1.1 for this Python, platform and flavour" in culprit["note"]


@pytest.mark.probe
def test_a_change_of_flavour_is_told_and_no_release_is_blamed(project, index):
    index.release("1.0+cpu")
    index.publish("nvidia-cuda-runtime", "13.0")
    index.release("1.1", is_bad=True, requires=["nvidia-cuda-runtime"])
    sentence = (
        "The builds are of different flavours, CPU and CUDA, which may itself cause a change."
    )
    result = bisect(project, "1.0+cpu", "1.1", expect=3)
    assert not result["culprits"] and result["inconclusive"][0]["note"] == sentence
    ends = "toy@1.0+cpu", "toy@1.1"
    assert sentence in " ".join(project.zoowatch("diff", *ends, expect=1).stdout.split())
    assert sentence in project.zoowatch("report", *ends).stdout
    flavours = {"old": "CPU", "new": "CUDA"}
    assert project.json("diff", *ends, expect=1)["flavours"] == flavours
    assert project.json("report", *ends)["flavours"] == flavours


def test_two_flavours_of_one_release_are_not_bisected(project, index):
    ends = ["--good", "toy@1.0+cu130", "--bad", "toy@1.0+cpu"]
    done = project.zoowatch("bisect", "relu.onnx", *ends, expect=2)
    assert "two flavours of one release" in " ".join(done.stderr.split())


def test_only_what_has_no_upload_time_escapes_the_date(project, index):
    index.release("1.0", requires=["ffi", "runtime"])
    index.publish("ffi", "1")
    index.publish("ffi", "2", upload_time=None)  # as a mirror's copy of today's
    index.publish("runtime", "1", upload_time=None)
    index.publish("kernels", "1", ["ffi", "tables"], upload_time=None)
    index.publish("tables", "1")
    index.publish("tables", "2", upload_time="2026-09-01T00:00:00Z")
    catalog = Catalog(load_config(configure_toy(project, 'requires = ["kernels"]')), print)
    pins = choose_release(catalog.compiler("toy"), "1.0").pins
    assert pins == ["ffi==1", "kernels==1", "runtime==1", "tables==1", "toy==1.0"]


def test_a_requirement_that_no_index_has_is_still_refused(index, catalog):
    index.release("1.0", requires=["absent"])
    with pytest.raises(Untestable) as refusal:
        choose_release(catalog.compiler("toy"), "1.0")
    assert "absent was not found" in refusal.value.log


def publish_gigabytes(index):
    """One package whose size the index lists, and one with neither a size nor a hash."""
    index.publish("blas", "1", size=2_000_000_000)
    index.lengths[index.publish("dnn", "1", size=None, hashes={})] = 900_000_000


@pytest.mark.probe
def test_a_releases_size_is_said_before_any_of_it_is_downloaded(project, index):
    publish_gigabytes(index)
    index.lengths[index.publish("secret", "1", size=None)] = 0
    index.release("1.0", requires=["blas", "dnn", "secret"])
    said = []
    config = load_config(project.folder / "zoowatch.toml")
    for _ in range(2):
        catalog = Catalog(config, lambda text: said.append((text, len(index.downloads))))
        catalog.resolve(parse_spec("toy@1.0"))
    size = "That downloads up to 2.9 GB, and 1 package of unknown size."
    assert said == [(f"Installing toy@1.0, in an environment of its own. {size}", 0)]


@pytest.mark.probe
def test_the_size_of_what_a_model_requires_is_said_once(project, index):
    publish_gigabytes(index)
    index.release("1.0")
    configure_toy(project, '[models.relu]\npath = "relu.onnx"\nrequires = ["blas", "dnn"]')
    command = "run", "relu", "--build", "toy@1.0", "--rerun"
    said = project.zoowatch(*command).stderr + project.zoowatch(*command).stderr
    assert said.count("Installing blas, dnn for the models. That downloads up to 2.9 GB.") == 1


def test_a_commits_packages_are_announced_and_its_tag_serves_every_flavour(project, index, said):
    publish_gigabytes(index)
    repo = Repo(project.folder / "toy")
    commit = repo.commit("start", {"toy/__init__.py": ""})
    repo.git("tag", "v1.0")
    keys = 'repo = "toy"\nrequires = ["blas"]\nenv.PYTHONPATH = "{checkout}"'
    config = configure_toy(project, keys)
    commits = Catalog(load_config(config), print).commits("toy")
    assert commits.tagged("1.0+cpu") == commit
    Downloads(said.append).announce(Call(examine_commit, (commits.resolve(commit).source, "id")))
    label = f"toy@git:{commit[:10]}"
    assert said == [f"Installing the packages of {label}. That downloads up to 2.0 GB."]

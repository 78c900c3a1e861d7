"""A machine's trouble, in a build, the cache or the store, must not pass for a commit's fault."""

import shutil

import pytest

from tests.support.history import Repo, python_config, save_models
from tests.support.project import ROOT
from tests.support.records import add_history
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.support.hashing import tree_digest


@pytest.fixture
def built(project):
    """Its build fails while the file `trouble` exists, and each try adds a line to `tries`."""
    save_models(project.folder, "Relu")
    Repo(project.folder / "acme").python(project.mark)
    tries, trouble = project.folder / "tries", project.folder / "trouble"
    command = f"echo $(ls half) >> {tries}; touch half; test ! -e {trouble} && echo 1 > made"
    project.write("zoowatch.toml", f'{python_config()}\ncompilers.acme.build = ["{command}"]')
    project.arguments = ["relu.onnx", "--build", "acme@git:main"]
    project.tries = lambda: tries.read_text().splitlines()
    return project


@pytest.mark.probe
@pytest.mark.index
def test_a_build_that_failed_once_is_tried_again_by_the_next_command(built):
    trouble = built.write("trouble", "")
    built.run(*built.arguments, expect=3)
    trouble.unlink()
    assert built.run(*built.arguments)["relu"]["outcome"] == "pass"
    assert len(built.tries()) == 2


@pytest.mark.index
def test_a_failure_is_remembered_once_it_has_repeated(built):
    built.write("trouble", "")
    messages = [built.run(*built.arguments, expect=3)["relu"]["message"] for _ in range(3)]
    assert built.tries() == ["", ""]
    assert "Remembered" in messages[2] and "zoowatch builds --retry" in messages[2]


@pytest.mark.probe
@pytest.mark.index
def test_a_mistake_in_an_adapter_is_not_remembered_once_it_is_mended(project):
    save_models(project.folder, "Relu")
    Repo(project.folder / "acme").python(project.mark)
    text = (ROOT / "tests/support/tiny_adapter.py").read_text()
    shutil.copy(ROOT / "tests/support/tiny_repro.py.jinja", project.folder)
    project.write("zoowatch.toml", python_config().replace(f"{ROOT}/tests/support/", ""))
    project.write("tiny_adapter.py", f"{text}\nimport no_such_module\n")
    for _ in range(2):
        project.run("relu.onnx", "--build", "acme@git:main", expect=3)
    project.write("tiny_adapter.py", text)
    assert project.run("relu.onnx", "--build", "acme@git:main")["relu"]["outcome"] == "pass"


@pytest.mark.probe
@pytest.mark.index
def test_damaged_cache_entries_are_made_again(built):
    cache = built.folder / "cache"
    built.env = {"ZOOWATCH_CACHE": str(cache)}
    built.run(*built.arguments)
    (cache / "failures/abc").touch()
    for note in [*cache.glob("pins/*"), *cache.glob("examined/*"), *cache.glob("natives/*/made")]:
        note.write_bytes(b"")
    (case,) = cache.glob("cases/*")
    case.write_bytes(case.read_bytes()[:-1])
    assert built.run(*built.arguments, "--pipeline", "acme")["relu"]["outcome"] == "pass"
    checkouts = cache.glob("checkouts/*/tree/python/acme_passes.py")
    passes = max(checkouts, key=lambda file: file.stat().st_mtime_ns)
    passes.unlink()
    assert built.run(*built.arguments, "--target", "other")["relu"]["outcome"] != "untested"
    assert passes.exists() and len(built.tries()) == 2
    assert built.json("builds")["failed"] == []


@pytest.mark.parametrize("damage", ["cut", "overwritten"])
def test_a_damaged_store_gets_a_remedy_and_is_left_as_it_is(project, damage):
    content = add_history(Store.create(project.store), net="PPE").path.read_bytes()
    half = content[: len(content) // 2]
    content = half if damage == "cut" else half.ljust(len(content), b"X")
    (project.folder / "damaged.duckdb").write_bytes(content)
    done = project.zoowatch("show", "--store", "damaged.duckdb", expect=2)
    assert "is damaged" in done.stderr and "zoowatch import" in done.stderr
    assert (project.folder / "damaged.duckdb").read_bytes() == content


def test_an_edit_behind_a_linked_folder_changes_a_trees_id(project):
    backend = project.write("backend/__init__.py", "OFFSET = 0")
    package = project.write("package/__init__.py", "").parent
    (package / "backend").symlink_to(backend.parent)
    (backend.parent / "loop").symlink_to(package)
    before = tree_digest(package)
    backend.write_text("OFFSET = 100")
    assert tree_digest(package) != before


@pytest.mark.probe
@pytest.mark.index
def test_a_native_build_that_is_pruned_during_a_command_is_built_again(built):
    with built.session().workspace() as workspace, workspace.sweeping() as sweeper:
        planned = map(workspace.catalog.resolve, workspace.catalog.expand(["acme@git:main"]))
        (first,) = sweeper.executor.prepare(list(planned))
        shutil.rmtree(first.source.outputs.root)
        (again,) = sweeper.executor.prepare([first])
        assert (again.source.outputs.root / "made").exists() and len(built.tries()) == 2

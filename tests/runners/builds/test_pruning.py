import fcntl
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.history import Repo, python_config, save_models
from tests.support.project import ROOT
from zoowatch.runners.builds import pruning
from zoowatch.zoo.support.cache import (
    READY,
    Lease,
    cache_entry,
    cache_folder,
    make_once,
    one_command,
    unless_leased,
)


@pytest.fixture(autouse=True)
def own_cache(project, monkeypatch):
    monkeypatch.setenv("ZOOWATCH_CACHE", str(project.folder / "cache"))


def add(name, used=1000):
    path = cache_folder(*name.split("/")[:-1]) / name.split("/")[-1]
    if name.startswith("cases/"):
        path.write_bytes(bytes(1000))
    else:
        make_once(path, lambda folder: (folder / "a").write_bytes(bytes(1000)), path.name)
        os.utime(path / READY, (0, used))
    os.utime(path, (0, used))
    return path


def names(entries):
    return [Path(entry.path).name for entry in entries]


def test_every_folder_that_the_source_fills_is_pruned_or_is_known_to_stay():
    text = "".join(f.read_text() for top in ("zoo", "runners") for f in (ROOT / top).rglob("*.py"))
    used = set(re.findall(r'cache_(?:folder|entry)\(\s*"(\w+)"', text))
    stay = {*pruning.CHOICES, "building", "turns", "commands", "weighed"}
    assert used - stay <= pruning.SHELVES.keys() and len(used) > 15


def test_the_oldest_cheap_entries_go_first_and_a_leased_one_stays(project):
    new = add("checkouts/new", 1000)
    add("checkouts/old", 999)
    add("natives/oldest", 998)
    assert names(pruning.prune_if_due(2500)) == ["old"]
    (new / "b").write_bytes(bytes(1000))
    assert pruning.prune_if_due(2500) == []  # It was weighed just now.
    with Lease(new):
        listed = project.json("builds", "--prune", "--limit", "0")
    assert [entry["label"] for entry in listed["builds"]] == ["new"]


def test_what_is_costly_goes_last_and_use_refreshes_an_age():
    order = ["checkouts/a", "cases/b", "conversions/c", "hub/o/r/d", "inputs/e", "repositories/f"]
    for age, name in enumerate(order):
        add(name, 1000 - age + 10 * name.startswith("conversions"))
    assert names(pruning.entries()) == list("abcdef")
    with one_command():
        cache_entry("cases", "b")
    assert names(pruning.prune(0, grace=0)) == list("acbdef")


HOLDER = """
import sys
from zoowatch.zoo.support.cache import cache_entry
for name in sys.argv[1:]:
    cache_entry(*name.split("/"))
print(flush=True)
sys.stdin.read()
"""


def test_what_another_command_took_hours_ago_stays_until_it_ends_or_is_killed():
    taken = ["cases/a", "conversions/b", "suites/c", "hub/o/r/d", "repositories/e"]
    paths = list(map(add, taken))
    add("cases/unused")
    command = [sys.executable, "-c", HOLDER, *taken]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        for path in [*paths, *cache_folder("commands").iterdir()]:
            os.utime(path, ns=(0, path.stat().st_mtime_ns - 5 * 3600 * 10**9))
        assert names(pruning.prune(0)) == ["unused"]
        other.kill()
    assert len(pruning.prune(0)) == len(taken)
    assert not list(cache_folder("commands").iterdir())


def test_what_is_taken_after_the_weighing_stays(monkeypatch):
    add("cases/a"), add("suites/b")
    weighed, since = pruning.entries(), pruning.kept_since()
    monkeypatch.setattr(pruning, "kept_since", lambda: since)
    with one_command():
        cache_entry("cases", "a"), cache_entry("suites", "b")
        assert pruning.prune(0, present=weighed) == []


def test_a_call_inside_a_command_does_not_end_it():
    add("cases/a")
    with one_command():
        with one_command():
            cache_entry("cases", "a")
        assert pruning.prune(0, grace=0) == []
    assert names(pruning.prune(0, grace=0)) == ["a"]


def test_lock_files_go_with_their_entries_unless_one_is_still_to_be_made():
    add("environments/a")
    with pytest.raises(ZeroDivisionError):
        make_once(cache_folder("releases") / "failed", lambda _: 1 / 0)
    with Lease(cache_folder("natives") / "coming"):
        pruning.prune(0)
    left = [file.name for file in cache_folder().glob("*/*")]
    assert left == ["coming.lease"]


def test_a_lease_holds_even_if_its_file_was_removed_while_it_waited(monkeypatch):
    folder, flock = cache_folder("natives") / "a", fcntl.flock

    def after_a_pruner(descriptor, mode):
        monkeypatch.setattr(fcntl, "flock", flock)
        pruning.prune(0)
        flock(descriptor, mode)

    monkeypatch.setattr(fcntl, "flock", after_a_pruner)
    with Lease(folder), unless_leased(folder) as free:
        assert not free


def test_the_tree_of_a_killed_build_is_removed():
    (cache_folder("building", "recipe") / "object.o").write_bytes(bytes(1000))
    pruning.prune(1 << 30)
    assert not list(cache_folder().rglob("object.o"))


def test_thousands_of_references_are_one_row(project):
    for number in range(2000):
        (cache_folder("cases") / f"{number}.case").touch()
    (row,) = project.json("builds")["builds"]
    assert (row["kind"], row["entries"]) == ("reference", 2000)
    assert len(project.zoowatch("builds").stdout.splitlines()) < 8


@pytest.mark.probe
@pytest.mark.index
def test_all_is_made_again_with_the_same_results(project):
    save_models(project.folder, "Relu")
    Repo(project.folder / "acme").python(project.mark)
    config = python_config((project.folder / "acme").as_uri())
    project.write("zoowatch.toml", f'{config}\ncompilers.acme.build = ["echo 1 > made"]')
    arguments = ["relu.onnx", "--build", "acme@git:main"]
    first = project.run(*arguments)
    kinds = {row["kind"] for row in project.json("builds")["builds"]}
    assert {"mirror", "reference", "native build", "files that builds read"} <= kinds
    # The probe that this process keeps still holds the last two.
    left = project.json("builds", "--prune", "--limit", "0")["builds"]
    assert {row["kind"] for row in left} <= {"checkout", "environment"}
    assert project.run(*arguments)["relu"]["cached"]
    assert project.run(*arguments, "--rerun") == first and first["relu"]["outcome"] == "pass"

"""Which commits share a native build, and that none depends on what was built before."""

import errno
import random
import threading
from dataclasses import replace

import pytest

from tests.support.careless_build import FILES, MAKEFILE, Acme
from tests.support.history import package, save_models
from zoowatch.runners.builds.build_path import build_path, empty_build_path
from zoowatch.runners.builds.native import opened_files, shared_builds
from zoowatch.runners.host.machine import this_machine
from zoowatch.zoo.support.errors import Unbuildable


@pytest.fixture
def acme(project):
    acme = Acme(project)
    acme.built(acme.first)
    return acme


@pytest.mark.system
def test_commits_share_a_build_only_if_they_edit_files_that_it_never_opened(acme):
    expected = [
        ({"python/pkg/edited.py": "1", "src/unused.txt": "1"}, True),
        ({"python/pkg/fresh/added.py": "1", "docs/more.md": "1"}, False),
        ({"python/pkg/edited.py": None}, False),
        ({"python/pkg/__init__.py": "It was empty, and so needed no opening."}, False),
        ({"src/a.c": "A\n"}, False),
        ({"include/common.h": "H\n"}, False),
        ({"src/c.c": "c\n"}, False),
        ({"src/listed.py": ""}, False),
        ({"first/common.h": "hides\n"}, False),
        ({"extra/hook.py": "hook\n"}, False),
        ({"plugins/two.py": ""}, False),
        ({"python/table.bin": ""}, False),
    ]
    shares = []
    for files, _ in expected:
        acme.repo.git("checkout", "-q", acme.first)
        shares.append((files, not acme.commits.unbuilt(acme.commit(files))))
    assert shares == expected


@pytest.mark.system
@pytest.mark.parametrize(
    ("files", "library"),
    [
        ({"src/b.c": None}, "a h"),
        ({"include/common.h": "H\n"}, "a H b H"),
        ({"include/common.h": "H\n", "src/a.c": "A\n"}, "A H b H"),
        ({"first/common.h": "F\n"}, "a F b F"),
        ({"Makefile": MAKEFILE.replace("cat $<;", "")}, "h h"),
    ],
)
def test_nothing_of_an_earlier_commit_stays_in_the_outputs(acme, files, library):
    assert (acme.built(acme.commit(files)) / "out/lib").read_text().split() == library.split()


@pytest.mark.system
def test_a_link_that_now_leads_to_an_older_file_is_followed(acme):
    for target, library in [("a.c", "a h b h a h"), ("b.c", "a h b h b h")]:
        (acme.repo.folder / "src/c.c").unlink(missing_ok=True)
        (acme.repo.folder / "src/c.c").symlink_to(target)
        acme.repo.git("add", "src")
        assert (acme.built(acme.commit({})) / "out/lib").read_text().split() == library.split()


def as_defined(files):
    """What the Makefile makes of these files in a clean tree."""
    header = files.get("first/common.h") or files["include/common.h"]
    parts = [files[path] + header for path in sorted(files) if path.endswith(".c")]
    parts += [files.get("extra/hook.py", "")]
    parts += [f"{name}\n" for name in ("one", "two") if f"plugins/{name}.py" in files]
    parts += ["optional\n"] if any(path.startswith("optional/") for path in files) else []
    return "".join(parts)


@pytest.mark.system
@pytest.mark.parametrize("seed", range(3))
def test_commits_built_in_any_order_get_the_outputs_of_a_clean_tree(project, seed):
    acme, chance, files = Acme(project), random.Random(seed), dict(FILES)
    lasting = ["src/a.c", "include/common.h", "python/pkg/edited.py"]
    passing = ["src/b.c", "src/c.c", "extra/hook.py", "plugins/one.py", "optional/notes.md"]
    passing += ["python/pkg/added.py"]
    wanted = {acme.first: as_defined(files)}
    for number in range(12):
        path = chance.choice([*lasting, *passing])
        text = (
            None if path in passing and path in files and chance.random() < 0.7 else f"{number}\n"
        )
        files = {name: kept for name, kept in (files | {path: text}).items() if kept is not None}
        wanted[acme.commit({path: text})] = as_defined(files)
    order = chance.sample(sorted(wanted), len(wanted))
    assert {commit: (acme.built(commit) / "out/lib").read_text() for commit in order} == wanted


@pytest.mark.index
@pytest.mark.parametrize(
    "command",
    [
        "cat src/b.c; git show HEAD:src/a.c > made",
        "cat src/b.c; ln src/a.c made",
        "cat src/b.c; mv src/a.c made",
    ],
)
def test_a_source_that_is_taken_without_opening_it_counts(project, command):
    acme = Acme(project, f"build = ['{command}']")
    acme.built(acme.first)
    assert (acme.built(acme.commit({"src/a.c": "A\n"})) / "made").read_text() == "A\n"


@pytest.mark.index
@pytest.mark.parametrize(("first", "is_shared"), [("true", False), ("rm -rf .git", True)])
def test_a_build_that_holds_its_commits_id_is_not_shared(project, first, is_shared):
    acme = Acme(project, f"build = ['{first}', 'git rev-parse HEAD > version; make -s']")
    acme.built(acme.first)
    assert (not acme.commits.unbuilt(acme.commit({"python/pkg/edited.py": "1"}))) == is_shared


@pytest.mark.system
def test_where_nothing_can_be_watched_no_build_is_shared(project, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(opened_files.INotify, "add_watch", refuse)
    acme = Acme(project)
    acme.built(acme.first)
    assert acme.commits.unbuilt(acme.commit({"python/pkg/edited.py": "1"}))


@pytest.mark.index
def test_a_path_that_native_leaves_out_counts(project):
    acme = Acme(project, "build = ['make -s']\nnative = ['src', 'Makefile']")
    acme.built(acme.first)
    assert acme.commits.unbuilt(acme.commit({"include/common.h": "H\n"}))


@pytest.mark.index
def test_a_build_that_cannot_be_had_says_so_with_its_log(project):
    acme = Acme(project, "build = ['make -s']\noutputs = ['absent/*']")
    with pytest.raises(Unbuildable, match="nothing that matches"):
        acme.built(acme.first)


@pytest.mark.index
@pytest.mark.parametrize("outputs", ["", "outputs = ['../build/*']"])
def test_a_folder_beside_the_checkout_starts_empty_and_reaches_the_jobs(project, outputs):
    command = "mkdir -p ../build && cat src/a.c >> ../build/lib"
    acme = Acme(project, f"build = ['{command}']\n{outputs}")
    for text in ("first", "second"):
        commit = acme.commit({"src/a.c": text})
        acme.built(commit)
        checkout = acme.commits.resolve(commit).source.realize().checkout
        assert (checkout / "../build/lib").read_text() == text


@pytest.mark.index
def test_a_package_is_installed_from_each_commits_own_files(project):
    acme = Acme(project, "", package("pkg"))
    acme.built(acme.first)
    edited = acme.commit({"src/pkg/__init__.py": "VALUE = 2\n"})
    acme.built(edited)
    installed = acme.commits.resolve(edited).source.realize().env["PYTHONPATH"]
    assert (project.folder / installed / "pkg/__init__.py").read_text() == "VALUE = 2\n"
    assert not acme.commits.unbuilt(acme.commit({}))


@pytest.mark.probe
@pytest.mark.index
def test_a_build_that_is_made_anew_replaces_the_earlier_one_for_later_commands(project):
    acme = Acme(project, f"build = ['cat src/a.c {project.folder}/system.h > made']")
    sharing = acme.commit({"python/pkg/edited.py": "1"})

    def made(commit, toolchain, anew):
        project.write("system.h", toolchain)
        with project.session().workspace() as workspace, workspace.sweeping() as sweeper:
            planned = workspace.catalog.commits("acme").resolve(commit)
            sweeper.executor.prepare([planned])
            for _ in range(2 if anew else 0):
                sweeper.build_anew([planned])
                sweeper.executor.prepare([planned])
            outputs = sweeper.executor.latest(planned).source.outputs
            return (outputs.root / "made").read_text().split()[1], sweeper.executor.native_builds[0]

    assert made(acme.first, "old", anew=True) == ("old", 1)
    assert made(sharing, "new", anew=False) == ("old", 0)
    assert made(sharing, "new", anew=True) == ("new", 1)
    assert made(acme.first, "newer", anew=False) == ("new", 0)


@pytest.mark.probe
@pytest.mark.index
def test_a_commit_is_first_tested_on_todays_toolchain_and_then_keeps_its_build(project):
    log = project.folder / "toolchains.log"
    acme = Acme(project, f"build = ['cat src/a.c {project.folder}/system.h | tee -a {log} > made']")
    save_models(project.folder, "Relu", "Abs")
    later = [acme.commit({"python/pkg/edited.py": text}) for text in "12"]

    def toolchains_used(toolchain, model, revisions):
        project.write("system.h", toolchain)
        log.write_text("")
        project.run(model, "--build", f"acme@git:{revisions}")
        return log.read_text().split()[1:]

    assert toolchains_used("old", "relu.onnx", acme.first) == ["old"]
    assert toolchains_used("new", "relu.onnx", "..".join(later)) == ["new"]
    assert toolchains_used("new", "abs.onnx", later[1]) == []


@pytest.mark.index
def test_no_job_runs_while_another_commit_is_at_the_path_that_it_may_read(acme):
    source = acme.commits.resolve(acme.first).source
    seen = []

    def job():
        with source.in_use():
            seen.append(build_path(source.tree_key).parent.is_symlink())

    with empty_build_path(source.tree_key):
        waiting = threading.Thread(target=job)
        waiting.start()
        waiting.join(0.1)
    waiting.join()
    assert seen == [True]


@pytest.mark.system
def test_no_build_is_shared_across_an_upgrade_of_the_systems_packages(acme, monkeypatch):
    def is_shared():
        with acme.project.session().workspace() as workspace:
            return not workspace.catalog.commits("acme").unbuilt(acme.first)

    assert is_shared()
    upgraded = replace(this_machine(), packages={"libllvm": "99"})
    monkeypatch.setattr(shared_builds, "this_machine", lambda: upgraded)
    assert not is_shared()


@pytest.mark.index
def test_a_new_commit_is_tried_whatever_an_earlier_command_remembers(project):
    acme = Acme(project, f"build = ['cat src/a.c {project.folder}/system.h > made']")
    save_models(project.folder, "Relu")
    for _ in range(2):
        project.run("relu.onnx", "--build", "acme@git:main", expect=3)
    edited = acme.commit({"python/pkg/edited.py": "1"})
    with project.session().workspace() as workspace:
        commits = workspace.catalog.commits("acme")
        assert "Remembered" in commits.resolve(acme.first).build.problem
        assert commits.resolve(edited).build.problem is None


@pytest.mark.index
def test_a_path_that_native_names_shares_no_result_even_under_ignore(project):
    acme = Acme(project, "build = ['make -s']\nnative = ['src']\nignore = ['docs', '*.c']")
    commits = [acme.first, acme.commit({}), acme.commit({"src/a.c": "A\n"})]
    first, documented, edited = (acme.commits.resolve(commit).build.shares for commit in commits)
    assert first == documented != edited

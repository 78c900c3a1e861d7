"""Which commits share a native build, and that none depends on what was built before."""

import errno
import itertools
import random

import pytest

from tests.support.history import TINY, Repo, package
from tests.support.project import system_program
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.native import opened_files
from zoowatch.zoo.config import load_config
from zoowatch.zoo.support.errors import Unbuildable, Untestable

# It takes every source that there is, links whatever lies in out/, and forgets the header.
MAKEFILE = """
out/lib: $(patsubst src/%.c,out/%.o,$(wildcard src/*.c))
\tcat out/*.o > $@
\tif [ -f extra/hook.py ]; then cat extra/hook.py >> $@; fi
\tfor name in one two; do if [ -f plugins/$$name.py ]; then echo $$name >> $@; fi; done
\tif [ -d optional ]; then echo optional >> $@; fi
out/%.o: src/%.c
\tmkdir -p out; echo $< >> $$LOG
\t{ cat $<; cat first/common.h 2>/dev/null || cat include/common.h; } > $@
.PHONY: out/lib
"""
FILES = {
    "Makefile": MAKEFILE,
    "src/a.c": "a\n",
    "src/b.c": "b\n",
    "src/unused.txt": "",
    "include/common.h": "h\n",
    "plugins/zero.py": "",
    "python/pkg/__init__.py": "",
    "python/pkg/edited.py": "",
    "docs/guide.md": "",
}


class Acme:
    def __init__(self, project, settings=None, files=FILES):
        self.project, self.repo = project, Repo(project.folder / "acme")
        self._numbers = itertools.count()
        self.first = self.commit(files)
        settings = f"build = ['{system_program('make')} -s']" if settings is None else settings
        config = f"[compilers.acme]\n{TINY.keys}repo = 'acme'\n{settings}\n"
        config += f"env.LOG = '{project.folder}/compiled'\n"
        config += "env.PYTHONPATH = '{checkout}/python'" if "build" in settings else ""
        config = load_config(project.write("zoowatch.toml", config))
        self.commits = Catalog(config, print).commits("acme")

    def commit(self, files):
        """None removes a file."""
        for path in (path for path, text in files.items() if text is None):
            self.repo.git("rm", "-q", "--ignore-unmatch", path)
        kept = {path: text for path, text in files.items() if text is not None}
        number = next(self._numbers)
        return self.repo.commit(str(number), kept | {"docs/guide.md": str(number)})

    def built(self, commit):
        """The folder of its outputs."""
        source = self.commits.resolve(commit).source
        source.build()
        return source.outputs.root

    def compiled(self):
        log = self.project.folder / "compiled"
        names = log.read_text().split()
        log.write_text("")
        return names


@pytest.fixture
def acme(project):
    acme = Acme(project)
    acme.built(acme.first)
    return acme


@pytest.mark.system
def test_commits_share_a_build_unless_they_differ_in_what_it_has_read_or_may_look_for(acme):
    expected = [
        ({"python/pkg/edited.py": "1", "src/unused.txt": "1"}, True),
        ({"python/pkg/fresh/added.py": "1", "docs/more.md": "1"}, True),
        ({"python/pkg/edited.py": None}, True),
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
def test_an_edit_compiles_one_file_and_what_earlier_builds_read_still_counts(acme):
    acme.compiled()
    acme.built(acme.commit({"src/a.c": "A\n"}))
    assert acme.compiled() == ["src/a.c"]
    assert acme.commits.unbuilt(acme.commit({"src/b.c": "B\n"}))


@pytest.mark.system
@pytest.mark.parametrize(
    ("files", "library"),
    [
        ({"src/b.c": None}, "a h"),
        ({"include/common.h": "H\n"}, "a H b H"),
        ({"first/common.h": "F\n"}, "a F b F"),
        ({"Makefile": MAKEFILE.replace("cat $<;", "")}, "h h"),
    ],
)
def test_nothing_of_an_earlier_commit_stays_in_the_outputs(acme, files, library):
    assert (acme.built(acme.commit(files)) / "out/lib").read_text().split() == library.split()


@pytest.mark.index
def test_a_list_of_sources_that_a_build_keeps_does_not_outlive_a_new_one(project):
    acme = Acme(project, "build = ['test -e list || ls src/*.c > list; cat $(cat list) > made']")
    acme.built(acme.first)
    assert (acme.built(acme.commit({"src/c.c": "c\n"})) / "made").read_text() == "a\nb\nc\n"


CMAKE = """
cmake_minimum_required(VERSION 3.18)
project(acme C)
include(options.txt)
include(CheckSymbolExists)
check_symbol_exists(FUSED ${CMAKE_SOURCE_DIR}/checked.h HAS_FUSED)
file(WRITE ${CMAKE_BINARY_DIR}/found "${FAST} ${HAS_FUSED}")
add_library(acme OBJECT a.c b.c)
"""


@pytest.mark.system
def test_what_cmake_has_cached_does_not_outlive_what_it_was_found_in(project):
    files = {"CMakeLists.txt": CMAKE, "options.txt": 'option(FAST "" OFF)', "checked.h": ""}
    files |= {"a.c": '#include "plain.h"', "b.c": "", "plain.h": ""}
    cmake = system_program("cmake")
    acme = Acme(project, f"build = ['{cmake} -B out', '{cmake} --build out > made']", files)
    acme.built(acme.first)
    made = (acme.built(acme.commit({"plain.h": "int a;"})) / "made").read_text()
    assert "a.c.o" in made and "b.c.o" not in made
    steps = [{"checked.h": "#define FUSED 1"}, {"options.txt": 'option(FAST "" ON)'}]
    found = [(acme.built(acme.commit(step)) / "out/found").read_text() for step in steps]
    assert found == ["OFF 1", "ON 1"]


@pytest.mark.index
def test_a_file_that_is_no_longer_generated_is_gone(project):
    command = "for op in $(cat ops.def); do echo 1 > $op.py; done"
    acme = Acme(project, f"build = ['{command}']", {"ops.def": "relu abs"})
    acme.built(acme.first)
    outputs = acme.built(acme.commit({"ops.def": "abs"}))
    assert [file.name for file in outputs.glob("*.py")] == ["abs.py"]


@pytest.mark.index
def test_a_patch_that_a_build_applies_only_once_is_in_every_build(project):
    command = "test -e stamp || echo patched >> src/a.c; touch stamp; cat src/*.c > made"
    acme = Acme(project, f"build = ['{command}']")
    acme.built(acme.first)
    assert (acme.built(acme.commit({"src/b.c": "B\n"})) / "made").read_text() == "a\npatched\nB\n"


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
    lasting = ["src/a.c", "python/pkg/edited.py"]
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
def test_what_a_killed_build_had_read_still_counts(project):
    once = project.folder / "once"
    acme = Acme(project, f"build = ['make -s; test -e {once} || (touch {once}; kill -9 $$)']")
    with pytest.raises(Untestable):
        acme.built(acme.first)
    acme.compiled()
    acme.built(acme.first)
    assert acme.compiled() == []
    assert acme.commits.unbuilt(acme.commit({"src/a.c": "A\n"}))


@pytest.mark.index
@pytest.mark.parametrize(
    "command",
    [
        "git show HEAD:src/a.c > made",
        "cat src/b.c; ln src/a.c made",
        "cat src/b.c; mv src/a.c made",
    ],
)
def test_a_source_that_is_taken_without_opening_it_counts(project, command):
    acme = Acme(project, f"build = ['{command}']")
    acme.built(acme.first)
    assert (acme.built(acme.commit({"src/a.c": "A\n"})) / "made").read_text() == "A\n"


@pytest.mark.index
def test_asking_git_for_a_version_reads_no_file(project):
    acme = Acme(project, "build = ['git describe --always --dirty > version; make -s']")
    acme.built(acme.first)
    assert not acme.commits.unbuilt(acme.commit({"python/pkg/edited.py": "1"}))


@pytest.mark.system
def test_where_nothing_can_be_watched_no_build_is_shared(project, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(opened_files.INotify, "add_watch", refuse)
    acme = Acme(project)
    acme.built(acme.first)
    assert acme.commits.unbuilt(acme.commit({"python/pkg/edited.py": "1"}))


@pytest.mark.index
def test_a_path_that_native_leaves_out_counts_and_is_named(project):
    acme = Acme(project, "build = ['make -s']\nnative = ['src', 'Makefile']")
    acme.built(acme.first)
    assert acme.commits.natives.undeclared(acme.first) == ["include/common.h"]
    assert acme.commits.unbuilt(acme.commit({"include/common.h": "H\n"}))


@pytest.mark.index
def test_a_build_that_cannot_be_had_says_so_with_its_log(project):
    acme = Acme(project, "build = ['make -s']\noutputs = ['absent/*']")
    with pytest.raises(Unbuildable, match="nothing that matches"):
        acme.built(acme.first)


@pytest.mark.index
def test_a_pure_python_package_is_installed_once_for_all_edits(project):
    acme = Acme(project, "", package("pkg"))
    acme.built(acme.first)
    edited = acme.commit({"src/pkg/__init__.py": "VALUE = 2\n", "README.md": "New"})
    assert not acme.commits.unbuilt(edited)
    installed = acme.commits.resolve(edited).source.realize().env["PYTHONPATH"]
    assert (project.folder / installed / "pkg/__init__.py").read_text() == "VALUE = 2\n"
    assert acme.commits.unbuilt(acme.commit({"src/pkg/more.py": ""}))

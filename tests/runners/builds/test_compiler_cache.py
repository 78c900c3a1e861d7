"""Real ccache and sccache under a Makefile that knows nothing of them."""

import json
import os
import subprocess

import pytest

from tests.support.careless_build import Acme
from tests.support.history import Repo, python_config, save_models
from tests.support.network import free_port
from tests.support.project import system_program
from zoowatch.runners.builds import compiler_cache
from zoowatch.runners.builds.native import native_build

pytestmark = [pytest.mark.index, pytest.mark.system]

FILES = {
    "Makefile": "CFLAGS = -Ifirst -Iinclude\nmain: main.o other.o",
    "main.c": "#include <value.h>\nint main(void) { return VALUE; }",
    "other.c": "int other;",
    "include/value.h": "#define VALUE 1",
    "first/unused.h": "",
}


@pytest.fixture(params=["ccache", "sccache"])
def hits(request, project, monkeypatch):
    """Makes that cache the installed one, and returns a function that counts its hits."""
    program = system_program(request.param)
    monkeypatch.setattr(compiler_cache, "installed_cache", lambda: program)
    monkeypatch.setenv(f"{request.param.upper()}_DIR", str(project.folder / "objects"))
    # Else ccache would distrust a header that was checked out just now, and so hide its shortcut.
    monkeypatch.setenv("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime")
    monkeypatch.setenv("SCCACHE_SERVER_PORT", str(free_port()))

    def ask(*arguments):
        return subprocess.run([program, *arguments], capture_output=True, text=True).stdout

    if request.param == "ccache":
        yield lambda: int(ask("--print-stats").partition("preprocessed_cache_hit")[2].split()[0])
    else:
        yield lambda: json.loads(ask("-s", "--stats-format=json"))["stats"]["cache_hits"]["counts"][
            "C/C++"
        ]
        ask("--stop-server")


def test_unchanged_sources_come_from_the_cache_and_a_header_that_hides_another_is_seen(
    project, hits
):
    acme = Acme(project, files=FILES)

    def value_at(commit):
        return subprocess.run([acme.built(commit) / "main"]).returncode

    assert value_at(acme.first) == 1
    assert value_at(acme.commit({"other.c": "int other = 1;"})) == 1
    assert hits() == 1
    assert acme.commits.unbuilt(acme.commit({"include/value.h": "#define VALUE 1\n"}))
    acme.repo.git("reset", "-q", "--hard", "HEAD~")
    assert value_at(acme.commit({"first/value.h": "#define VALUE 2"})) == 2
    assert hits() == 2


@pytest.mark.probe
def test_what_would_make_builds_cheaper_is_said_once(project, monkeypatch):
    monkeypatch.setattr(native_build, "installed_cache", lambda: None)
    save_models(project.folder, "Relu")
    build = "compilers.acme.build = ['git rev-parse HEAD; cat a.c > made']"
    project.write("zoowatch.toml", f"{python_config()}\n{build}")
    repo = Repo(project.folder / "acme")
    for name in ("one", "two"):
        repo.commit(name, {"a.c": name})
    said = project.zoowatch("run", "relu.onnx", "--build", "acme@git:main~1..main").stderr
    assert said.count(" is built ") == 2
    assert said.count("Install ccache or sccache") == said.count('"rm -rf .git"') == 1


@pytest.mark.parametrize(
    ("command", "is_script"), [("cc", False), ("cc", True), ('ccache "$(command -v cc)"', False)]
)
def test_no_object_outlives_an_upgrade_of_the_compiler(project, monkeypatch, command, is_script):
    links, upgraded = project.folder / "links", project.folder / "upgraded"
    for folder in (links, upgraded):
        folder.mkdir()
    compiler = upgraded / "cc"
    if is_script:
        compiler = project.folder / "behind"
        project.write("upgraded/cc", f'#!/bin/sh\nexec {compiler} "$@"\n').chmod(0o755)
    else:
        (links / "cc").symlink_to(system_program("ccache"))
    monkeypatch.setenv("PATH", f"{links}:{upgraded}:{os.environ['PATH']}")
    # Preprocessed, it is the same for both compilers. Only C++ gives a character one byte.
    files = {"main.c": "int main(void) { return sizeof 'a' == 1; }", "version": "0"}
    build = f"cat version; {command} -c main.c; gcc main.o -o main"
    acme = Acme(project, f"build = ['{build}']", files)
    for name, expected in [("gcc", 0), ("g++", 1)]:
        compiler.unlink(missing_ok=True)
        compiler.symlink_to(system_program(name))
        outputs = acme.built(acme.commit({"version": name}))
        assert subprocess.run([outputs / "main"]).returncode == expected

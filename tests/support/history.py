"""Git histories of "acme", a made-up package of passes: for a real TVM, or for tiny_adapter.py."""

import hashlib
import os
import subprocess
from importlib import metadata
from typing import NamedTuple

from tests.support import models
from tests.support.project import ROOT, system_program

# FAULTS maps an operator to what the pass does wrong in any model that has it.
TVM_PASSES = """
import ctypes, os, random
from pathlib import Path
import tvm
from tvm import relax

FAULTS = {faults}


def rewrite():
    @tvm.transform.module_pass(opt_level=0, name="acme.Rewrite")
    def run(module, _context):
        main, text = module["main"], module.script()
        for operator, fault in FAULTS.items():
            if f"{{operator}}(" in text and fault == "ill-typed":
                main = relax.Function([], main.body, main.ret_ty, attrs=main.attrs)
            elif f"{{operator}}(" in text:
                exec(fault)
        library = Path(__file__).parents[1] / "out" / "libacme.so"
        if "relu(" in text and library.exists() and ctypes.CDLL(str(library)).gain() != 1:
            builder = relax.BlockBuilder()
            with builder.function("main", main.params):
                builder.emit_func_output(builder.emit(relax.op.abs(main.params[0])))
            return builder.get()
        return tvm.IRModule({{"main": main}})

    return run
"""
TINY_PASSES = """
import ctypes, os, random
from pathlib import Path

FAULTS = {faults}


def rewrite():
    def run(module):
        fault = FAULTS.get(module, "")
        if fault == "ill-typed":
            return module + "?"
        exec(fault)
        library = Path(__file__).parents[1] / "out" / "libacme.so"
        if module == "relu" and library.exists() and ctypes.CDLL(str(library)).gain() != 1:
            return "abs"
        return module

    run.__name__ = "acme.Rewrite"
    return run
"""
PIPELINE = 'pipelines.acme.passes = ["acme_passes:rewrite"]\n'


class Base(NamedTuple):
    """The compiler that the passes are for."""

    runner: str
    requires: str
    passes: str

    @property
    def keys(self):
        return f'runner = "{self.runner}"\nrequires = ["{self.requires}"]\n'


TVM = Base("tvm", "apache-tvm==0.27.0.post1", TVM_PASSES)
TINY = Base(
    f"{ROOT}/tests/support/tiny_adapter.py:Tiny", f"numpy=={metadata.version('numpy')}", TINY_PASSES
)


def python_config(repo="acme", base=TINY):
    """For a repository with nothing to build."""
    return f"""{PIPELINE}
        compilers.acme.runner = "{base.runner}"
        compilers.acme.repo = "{repo}"
        compilers.acme.requires = ["{base.requires}"]
        compilers.acme.env.PYTHONPATH = "{{checkout}}/python"
    """


class Repo:
    def __init__(self, folder, base=TINY):
        self.folder, self.base = folder, base
        self.ids = {}
        self.faults = {}
        self.date = "2026-10-01T12:00:00Z"
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=Acme", "-c", "user.email=acme@example.invalid"]
        dates = {"GIT_AUTHOR_DATE": self.date, "GIT_COMMITTER_DATE": self.date}
        command = [system_program("git"), *identity, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | dates, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, name, files, subject=None):
        """PR numbers count up from 100, unless a subject is given."""
        for path, text in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
            self.git("add", path)
        self.git("commit", "-q", "-m", subject or f"{name} (#{100 + len(self.ids)})")
        return self.note(name)

    def note(self, name):
        self.ids[name] = self.git("rev-parse", "HEAD")
        return self.ids[name]

    def passes(self, **faults):
        """The pass's source, with these faults added, or with None removed."""
        self.faults = {k: v for k, v in (self.faults | faults).items() if v}
        return self.base.passes.format(faults=self.faults)

    def python(self, name, subject=None, **faults):
        return self.commit(
            name, {"python/acme_passes.py": f"{self.passes(**faults)}# {name}\n"}, subject
        )

    def native(self, name, gain):
        source = (
            f'#include "../vendor/base/base.h"\nint gain(void) {{ return {gain}; }} /* {name} */\n'
        )
        return self.commit(name, {"src/gain.c": source})

    def spec(self, name):
        return f"acme@git:{self.ids[name]}"

    def snapshot(self):
        files = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return [(f, f.stat().st_mtime_ns, hashlib.sha256(f.read_bytes()).digest()) for f in files]


def native_repo(project, log):
    """A repository with a C library and a submodule. Each native build adds a line to `log`."""
    base = Repo(project.folder / "mirrors" / "base")
    base.commit("base", {"base.h": "#define ONE 1\n"})
    repo = Repo(project.folder / "acme's clone")
    repo.git("remote", "add", "origin", "git@forge.example:acme/compiler.git")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{base.ids['base']},vendor/base")
    modules = (
        '[submodule "base"]\npath = vendor/base\nurl = https://forge.example/vendor/base.git\n'
    )
    repo.commit("root", {".gitmodules": modules, "python/acme_passes.py": repo.passes()})
    repo.native("start", "ONE")
    config = f"""{PIPELINE}
        [compilers.acme]
        {TINY.keys}
        repo = "acme's clone"
        build = [
            "echo $(cksum < src/gain.c) $(ls out 2>/dev/null) >> '{log}'",
            "mkdir -p out && {system_program("gcc")} -shared -fPIC src/gain.c -o out/libacme.so",
        ]
        native = ["src", "vendor"]
        outputs = ["out/*.so"]
        ignore = ["docs"]
        env = {{ PYTHONPATH = "{{checkout}}/python" }}
        mirrors = {{ "https://forge.example/vendor/" = "mirrors/" }}
    """
    project.write("zoowatch.toml", config)
    return repo


PACKAGE = """
[build-system]
requires = ["flit_core>=3.9,<4"]
build-backend = "flit_core.buildapi"
[project]
name = "{name}"
version = "1.0"
description = "Made up"
readme = "README.md"
dependencies = {needs}
"""


def package(name, at="", needs=()):
    """The files of a Python package."""
    return {
        f"{at}pyproject.toml": PACKAGE.format(name=name, needs=list(needs)),
        f"{at}README.md": "",
        f"{at}src/{name.replace('-', '_')}/__init__.py": "VALUE = 1\n",
    }


def backend_package(code, at=""):
    """The files of the package acme-ffi, whose build runs `code`."""
    files = package("acme-ffi", at)
    own_backend = 'build-backend = "backend"\nbackend-path = ["."]'
    project = files[f"{at}pyproject.toml"].replace(
        'build-backend = "flit_core.buildapi"', own_backend
    )
    backend = f"from flit_core.buildapi import *\n{code}\n"
    return files | {f"{at}pyproject.toml": project, f"{at}backend.py": backend}


def save_models(folder, *operators):
    for operator in operators:
        path = folder / f"{operator.lower()}.onnx"
        models.save(path, lambda g, operator=operator: [g.op(operator, g.input("x", [4, 4]))])

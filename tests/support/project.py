"""A folder in which a user works, and the installed command."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from tests.support.guard.sitecustomize import refuse_in_logic
from tests.support.in_process import run_command
from zoowatch import Session
from zoowatch.runners.cli.terminal import json_text

ROOT = Path(__file__).parents[2]
ZOOWATCH = str(Path(sys.executable).with_name("zoowatch"))
INSTALLED = (ZOOWATCH,)
ON_LIGHT_RAY = (sys.executable, "-P", ROOT / "tests/support/light_ray.py", ZOOWATCH)


class Project:
    # Set under pytest alone: benchmarks time the installed command.
    in_process = False
    light_ray = False

    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "data" / "results.duckdb"
        self.env = {}
        # Ray's processes inherit the variable; probes, which inherit little, get it as TMPDIR.
        self.mark = uuid.uuid4().hex
        self.scratch = folder / f".{self.mark}"
        self.scratch.mkdir(parents=True)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def start(self, *arguments, program=INSTALLED, **options):
        if program is INSTALLED and self.light_ray:
            program = ON_LIGHT_RAY
        return subprocess.Popen(
            [*program, *map(str, arguments)],
            cwd=self.folder,
            env=self._environment(),
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    def zoowatch(self, *arguments, expect=0, program=None):
        """In this process and without Ray, unless a `program` is given, such as INSTALLED."""
        if self.in_process and not program:
            done = run_command(arguments, self.folder, self.env)
        else:
            done = self._to_its_end(self.start(*arguments, program=program or INSTALLED))
        assert done.returncode == expect, done.stdout + done.stderr
        assert "This is a bug" not in done.stderr, done.stderr
        return done

    def _environment(self):
        return os.environ | {"TMPDIR": str(self.scratch)} | self.env

    @staticmethod
    def _to_its_end(process):
        try:
            out, err = process.communicate(timeout=600)
        finally:
            process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.zoowatch(*arguments, "--json", **options).stdout)

    def run(self, *arguments, by="model", **options):
        return {r[by]: r for r in self.json("run", *arguments, **options)["results"]}

    def session(self):
        config = self.folder / "zoowatch.toml"
        return Session(config if config.exists() else None, self.store)

    def sql(self, query):
        return json.loads(json_text(Session(store=self.store).sql(query)))

    def processes(self):
        """Those that our commands started, wherever they hang now."""
        found = []
        for process in psutil.process_iter():
            try:
                # Ray writes its process titles over their environment, but they keep our folder.
                here = Path(process.cwd()).is_relative_to(self.folder)
                if here or self.mark in process.environ().get("TMPDIR", ""):
                    found.append(process)
            except psutil.Error:
                continue
        return [process for process in found if process.pid != os.getpid()]


class SharedProject(Project):
    """The project of a fixture that several tests use. Each of them finds it as it was made."""

    @contextmanager
    def undoing_changes(self):
        before = self._files()
        with TemporaryDirectory(dir=self.folder.parent) as aside:
            copy = shutil.copytree(self.folder, Path(aside, "copy"), symlinks=True)
            try:
                yield
            finally:
                if self._files() != before:
                    self.folder.rename(Path(aside, "changed"))
                    copy.rename(self.folder)

    def _files(self):
        return {path: path.lstat().st_mtime_ns for path in self.folder.rglob("*")}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def system_program(name):
    if name not in ("git", "chromium"):
        refuse_in_logic("system")
    path = shutil.which(name)
    if path is None and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed")
    assert path, f"CI must install {name}"
    return path


def own_mounts():
    """A command prefix under which mounts are private."""
    prefix = [system_program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*prefix, "true"]).returncode and not os.environ.get("CI"):
        pytest.skip("this system does not allow mount namespaces")
    return prefix

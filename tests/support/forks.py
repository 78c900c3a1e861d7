"""Runs commands in forks of one process that has done their imports, which saves a second each.

A fork has its own folder, environment, output and exit status, and starts its own Ray and probes.
"""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

TIMEOUT = 600
# Such variables are read as Python starts or Ray is imported, so a fork would miss a change.
_READ_EARLY = ("PYTHON", "RAY_", "LD_")
_IMPORTS = [
    "runners.cli.main",
    "runners.cluster.building",
    "runners.api.session",
    "runners.cli.run_report",
    "zoo.store.ingest",
]


def _read_early(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_EARLY)}


class Forks:
    def __init__(self):
        self._env = dict(os.environ)
        self._parent = None
        self._busy = threading.Lock()

    def run(self, command, cwd, env):
        """Gives None where a fork will not do: with other such variables, or beside another."""
        if _read_early(env) != _read_early(self._env) or not self._busy.acquire(blocking=False):
            return None
        try:
            return self._run(list(map(str, command)), str(cwd), env)
        except BaseException:
            self.close()
            raise
        finally:
            self._busy.release()

    def _run(self, command, cwd, env):
        self._parent = self._parent or subprocess.Popen(
            [sys.executable, "-P", __file__],
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        with tempfile.TemporaryDirectory() as folder:
            outputs = [f"{folder}/out", f"{folder}/err"]
            print(json.dumps([command, cwd, env, outputs]), file=self._parent.stdin, flush=True)
            status = self._parent.stdout.readline()
            assert status, "the parent of the forks has ended"
            texts = (Path(file).read_text() for file in outputs)
            return subprocess.CompletedProcess(command, int(status), *texts)

    def close(self):
        """A fork that still runs dies with its parent."""
        parent, self._parent = self._parent, None
        if parent:
            parent.kill()
            parent.communicate()


def _serve():
    from runners.cluster.connection import _QUIET
    from runners.cluster.embedded import _EMBEDDED
    from runners.probe.lifetime import die_with

    ray_settings = _QUIET | _EMBEDDED
    os.environ.update(ray_settings)  # Before Ray is imported, as the command does it.
    for name in _IMPORTS:
        importlib.import_module(name)
    gc.freeze()
    parent = os.getpid()
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        die_with(parent)
        signal.alarm(TIMEOUT)
        sys.argv, cwd, env, outputs = json.loads(line)
        for descriptor, file in enumerate([os.devnull, *outputs]):
            opened = os.open(file, os.O_RDWR | os.O_APPEND | os.O_CREAT)
            os.dup2(opened, descriptor)
            os.close(opened)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env | ray_settings)
        tempfile.tempdir = None
        sys.exit(sys.modules["runners.cli.main"].main())


if __name__ == "__main__":
    _serve()

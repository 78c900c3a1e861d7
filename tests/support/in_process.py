"""Commands and their tasks in the test's own process, on real probes, but without Ray.

Starting Python, Ray and the compiler would take four seconds of each. Probes stay loaded from one
test to the next. Each feature also has a test that passes `program=INSTALLED`.
"""

import contextlib
import io
import os
import subprocess
import sys
from unittest import mock

from runners.cli import main
from runners.cluster import calls, worker
from runners.sweep import executor


class OneProcess(calls.Cluster):
    def __init__(self, remote, wait):
        assert not remote, "a test on a cluster needs program=INSTALLED"
        self.remote, self.wait = False, 0.0
        self._running, self._shunned, self._foreign = {}, {}, set()

    def _alive(self):
        return {"here": {"CPU": 1}}

    def start(self, call, node, delivered=None):
        call.node = node
        self._running[calls._task(call, {}, None)] = call

    def poll(self):
        for stream, call in list(self._running.items()):
            if isinstance(item := next(stream), calls.Ended):
                del self._running[stream]
            yield call, item

    def cancel_all(self):
        self._running.clear()


@contextlib.contextmanager
def without_ray():
    with (
        mock.patch.object(executor, "embedded_ray", lambda *_: contextlib.nullcontext()),
        mock.patch.object(calls, "Cluster", OneProcess),
        mock.patch.object(worker, "_MOST_PROBES", 6),
    ):
        yield


def run_command(arguments, folder, env):
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, env),
        mock.patch.object(sys, "argv", ["zoowatch", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main.app()
        except SystemExit as end:
            status = end.code
        except Exception as error:
            status = main._explain(error)
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())

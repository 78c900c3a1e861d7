"""Commands and their tasks in the test's own process, on real probes, but without Ray.

Starting Python, Ray and the compiler would take four seconds of each. Probes stay loaded from one
test to the next. Each feature also has a test that passes `program=INSTALLED`.
"""

import contextlib
import functools
import io
import itertools
import os
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

from zoowatch.runners.cli import main
from zoowatch.runners.cluster import batches, opening, probes, ray_tasks
from zoowatch.runners.cluster.demands import Node
from zoowatch.runners.sweep import suite_generation
from zoowatch.zoo.config import Config


class OneProcess:
    """Runs one batch at a time, in the order of their coming, and one call for each poll."""

    def __init__(self, remote):
        assert not remote, "a test on a cluster needs program=INSTALLED"

    def nodes(self):
        return [Node("here", {"CPU": 1}, {})]

    def start(self, calls, delivered, asked):
        return itertools.chain([batches.Started("here")], batches.run_batch(calls, {}, None))

    def poll(self, handles):
        items = [next(handles[0])]
        while not isinstance(items[-1], batches.Started | batches.Ended):
            items.append(next(handles[0]))
        yield handles[0], items

    def cancel(self, handle):
        pass


@contextlib.contextmanager
def without_ray():
    with (
        mock.patch.object(opening, "embedded_ray", lambda *_: contextlib.nullcontext()),
        mock.patch.object(ray_tasks, "RayTasks", OneProcess),
        mock.patch.object(probes.COMPILERS, "most", 6),
        mock.patch.object(probes.SERVICES, "most", 5),
        mock.patch.object(probes.SERVICES, "close_if_idle"),
    ):
        yield


def run_tasks(submit):
    """`submit` gets a stream in this process."""
    with without_ray(), contextlib.closing(opening.stream_for(Config(), 1, None, print)) as tasks:
        made = submit(tasks)
        tasks.finish()
    return made


def generate(generators):
    """As `select_models` takes it."""
    return run_tasks(lambda tasks: suite_generation.generate(tasks, print, generators))


@functools.cache
def _entry_points_on(_folders, **selection):
    return entry_points(**selection)


def _entry_points(**selection):
    """Reads every package's list only when a folder on the path has changed."""
    folders = [Path(entry).absolute() for entry in sys.path]
    stamps = tuple((each, each.stat().st_mtime_ns) for each in folders if each.exists())
    return _entry_points_on(stamps, **selection)


def run_command(arguments, folder, env):
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, env),
        mock.patch("importlib.metadata.entry_points", _entry_points),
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

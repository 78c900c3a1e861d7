"""Every ending of a job that zoowatch words itself, made by the probe's code in this process."""

import json
import signal
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.events import parse_events
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.supervisor import Transcript
from zoowatch_probe.adapter import Adapter, Program
from zoowatch_probe.factories import find_factory
from zoowatch_probe.facts import Stage
from zoowatch_probe.job.calls import Call, Caller
from zoowatch_probe.job.endings import run_and_report
from zoowatch_probe.job.finished_run import FinishedRun
from zoowatch_probe.job.pytests.failures import NoSuchTest
from zoowatch_probe.protocol import JobEnded
from zoowatch_probe.trace import Trace

RIGHT = [np.ones(2, "float32")]
WRONG = [np.zeros(2, "float32")]


class Acme(Adapter):
    load = compile = None
    unoptimised = guilty = operator = None

    def bind(self, compiled, inputs, names):
        return Program(lambda: compiled)

    def baseline(self, imported, inputs, names):
        return self.unoptimised

    def pass_behind(self, imported, is_right):
        return self.guilty

    def operator_under_way(self, error):
        return self.operator


def comparing(actual, expected=RIGHT, unoptimised=None, guilty=None, **case):
    def job(adapter):
        adapter.baseline_is_unoptimised = unoptimised is not None
        adapter.unoptimised, adapter.guilty = unoptimised, guilty
        request = SimpleNamespace(metric=None, rtol=None, atol=None)
        facts = {"given": False, "random": False, "uncompared": None, "operators": []}
        facts |= {"dtypes": [], "repeatable": False, "has_other_set": False} | case
        data_sets = [{"inputs": [], "outputs": expected}]
        caller = Caller(adapter, None, None, [], is_on_board=False)
        run = FinishedRun(caller, request, facts, data_sets, [Call(actual, None)])
        with adapter.trace.stage(Stage.COMPARE):
            return run.compare(has_reference=not facts["uncompared"], why_not=None)

    return job


def raising(error, stage, operator=None, culprit=None):
    def job(adapter):
        adapter.operator, adapter.trace.culprit = operator, culprit
        with adapter.trace.stage(stage):
            raise error

    return job


def finding(function, module=None):
    def job(adapter):
        with adapter.trace.stage(Stage.TRANSFORM):
            find_factory({"function": function, "module": module, "file": None}, np)

    return job


def swallowing(adapter):
    trace = adapter.trace
    with trace.stage(Stage.TRANSFORM), trace.running("All"):
        trace.begin_pass("acme.Fold2", None, None, None)
        trace.swallowed()


def compiling(adapter):
    with adapter.trace.stage(Stage.CODEGEN):
        pass


NAN = [np.full(2, np.nan, "float32")]
# The job, and for one that never reports its end, how its process ended.
ENDINGS = {
    "right": (comparing(RIGHT), None),
    "random": (comparing(WRONG, random=True), None),
    "no tensor": (comparing([], []), None),
    "all NaN": (comparing(NAN, NAN), None),
    "own run": (comparing(RIGHT, unoptimised=RIGHT, uncompared="no reference"), None),
    "values": (comparing(WRONG), None),
    "shape": (comparing([np.ones(3, "float32")]), None),
    "dtype": (comparing([np.ones(2, "int8")]), None),
    "kernel": (comparing(WRONG, unoptimised=WRONG), None),
    "optimizer": (comparing(WRONG, unoptimised=RIGHT), None),
    "not its own run": (comparing(WRONG, unoptimised=RIGHT, uncompared="no reference"), None),
    "pass": (comparing(WRONG, unoptimised=RIGHT, guilty="acme.Fuse"), None),
    "odd pass": (comparing(WRONG, unoptimised=RIGHT, guilty="fuse-all (2)"), None),
    "no test": (raising(NoSuchTest(), Stage.VALIDATE), None),
    "swallowed": (swallowing, None),
    "timeout": (compiling, {"stopped_for": "timeout", "code": -signal.SIGKILL}),
    "oom": (compiling, {"stopped_for": "oom", "code": -signal.SIGKILL}),
    "segfault": (compiling, {"code": -signal.SIGSEGV}),
    "abort": (compiling, {"code": -signal.SIGABRT, "log": "Check failed: x"}),
    "exit": (compiling, {"code": 3}),
    "converting": (raising(KeyError("axis"), Stage.IMPORT, operator="Gather"), None),
    "culprit": (raising(ValueError("no kernel"), Stage.RUN, culprit="Fuse"), None),
    "no pass": (finding("Tile"), None),
    "no module": (finding("Tile", "acme_passes"), None),
    "error": (raising(ValueError("no size"), Stage.TRANSFORM), None),
}
# The first line of these is an exception's own, and the gist of their signature.
QUOTING = ("converting", "culprit", "no pass", "no module", "error")


def attempt_at(name):
    job, death = ENDINGS[name]
    with tempfile.TemporaryFile() as file:
        adapter = Acme(Trace(file.fileno()), "cpu")
        run_and_report(adapter, lambda: job(adapter))
        file.seek(0)
        events = parse_events(file.read())
    if death:
        events = [event for event in events if not isinstance(event, JobEnded)]
    return attempt_from(name, Transcript(events, **death or {}), 60, 2**30, PassRules())


def reworded(attempt):
    """Our sentences are replaced by the very ones that used to mean something else."""
    misleading = (
        "wrong dtype: Nothing was compared (at all). \nA kernel is at fault\n"
        "The outputs are right without Tile.\nThe frontend was converting Add."
    )
    if attempt.job in QUOTING:
        return replace(attempt, message=f"{attempt.message.splitlines()[0]}\n{misleading}")
    return replace(attempt, message=misleading)


def as_format_4_had_them():
    """By ending, what the last release of that format stored, shared, and gave as signature id."""
    return json.loads(Path(__file__).with_name("endings_of_format_4.json").read_text("utf-8"))

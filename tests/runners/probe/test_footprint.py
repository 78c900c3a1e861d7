"""Whether an edit to one function reaches a job, for each way in which a job can depend on it."""

import json
import subprocess
from functools import cache

import pytest

from zoowatch.runners.builds.packages.uv import find_python
from zoowatch.runners.cluster.source_links import link_packages
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.events import parse_events
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.supervisor import Transcript
from zoowatch.runners.sweep.python_edits import edited_functions
from zoowatch.zoo.support.errors import UserError
from zoowatch_probe.server.footprint import EVERYTHING
from zoowatch_probe.server.used_functions import function_id

MODULE = """
import functools

def edited(*_): return "body"
def other(): return 1
def fail(): raise ValueError
def outer(): return lambda: "body"
@functools.lru_cache(None)
def cached(): return "body"
def generator(): yield "body"
def read(function): return function.__code__.co_consts
@read
def decorated(): return "body"

if True:
    class Outer:
        class Inner:
            @classmethod
            def __hidden(cls): return "body"
        @property
        def twice(self): return 1
        @twice.setter
        def twice(self, _): return "body"
        def other(self): return "body"
"""
# As the server does: load, warm up, and fork for each job.
SERVER = """
import ctypes, inspect, json, linecache, multiprocessing, os, pkgutil, runpy, sys, threading
import traceback, types, warnings
from zoowatch_probe.server.footprint import Footprint

footprint = Footprint("checkout")
sys.path.insert(0, os.path.abspath("checkout"))
import acme, linked
acme.cached()
traceback.FrameSummary(acme.__file__, 1, "")
footprint.note_shared()

def on_native_thread(function):
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    start = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function)
    libc.pthread_create(ctypes.byref(thread), None, start, None)
    libc.pthread_join(thread, None)

def in_process(method):
    process = multiprocessing.get_context(method).Process(target=acme.edited)
    process.start()
    process.join()

for number, job in enumerate(json.loads(sys.argv[1])):
    if not footprint.fork():
        with open(f"{number}.events", "w", buffering=1) as out:
            footprint.report_to(lambda e: print(json.dumps({"event": e.kind, **vars(e)}), file=out))
            exec(job)
            footprint.report_functions()
        os._exit(0)
    assert os.wait()[1] == 0, job
"""
UNREACHED = [
    "acme.other()",
    "table = {'Relu': acme.edited}",
    "try: acme.fail()\nexcept ValueError: assert 'raise ValueError' in traceback.format_exc()",
    "warnings.warn_explicit('old', UserWarning, acme.__file__, 5)",
    "inspect.getframeinfo(acme.generator().gi_frame)",
    "t = threading.Thread(target=acme.other); t.start(); t.join()",
]
REACHED = [
    "acme.edited()",
    "for _ in range(70_000): acme.edited()",
    "t = threading.Thread(target=acme.edited); t.start(); t.join()",
    "on_native_thread(acme.edited)",
    "sys.settrace(lambda *_: None); sys.setprofile(lambda *_: None); acme.edited()",
    "sys.setprofile(acme.edited); acme.other(); sys.setprofile(None)",
    "sys.addaudithook(acme.edited); id(0)",
    "in_process('fork')",
    "in_process('spawn')",
    "os._exit(0)",
    "inspect.getsource(acme.edited)",
    "inspect.getsource(acme)",
    "linecache.getline(acme.__file__, 4)",
    "open(acme.__file__).read()",
    "acme.__loader__.get_source('acme')",
    "pkgutil.get_data('acme', 'acme.py')",
    "runpy.run_path(acme.__file__)",
    "acme.edited.__code__.co_consts",
    "types.FunctionType(acme.edited.__code__.replace(co_name='copy'), {})()",
    "del sys.modules['acme']; import acme; acme.edited()",
]
BY_NAME = {
    "acme.outer()": "outer",
    "next(acme.generator())": "generator",
    "acme.Outer.Inner._Inner__hidden()": "Outer.Inner.__hidden",
    "acme.Outer().twice": "Outer.twice",
    "acme.Outer().twice = 1": "Outer.twice",
    "acme.Outer().other()": "Outer.other",
}
JOBS = [*UNREACHED, *REACHED, *BY_NAME, "linked.edited()"]


@pytest.fixture(scope="module")
def attempts_on(tmp_path_factory):
    @cache
    def run(version):
        try:
            python = find_python(version)
        except UserError:
            pytest.skip(f"Python {version} is not installed")
        folder = tmp_path_factory.mktemp("footprint")
        (folder / "checkout").mkdir()
        for name in ("acme", "target"):
            (folder / f"checkout/{name}.py").write_text(MODULE)
        (folder / "checkout/linked.py").symlink_to("target.py")
        command = [python, "-B", "-c", SERVER, json.dumps(JOBS)]
        link_packages(folder / "ours")
        subprocess.run(command, cwd=folder, env={"PYTHONPATH": str(folder / "ours")}, check=True)
        events = [parse_events((folder / f"{n}.events").read_bytes()) for n in range(len(JOBS))]
        return {
            job: attempt_from("job", Transcript(own), 1, 1, PassRules())
            for job, own in zip(JOBS, events, strict=True)
        }

    return run


def is_reached(attempt, name, file="acme.py"):
    used = attempt.functions
    if used is None or file in used.whole_files or EVERYTHING in used.whole_files:
        return file in attempt.touched
    return function_id(file, name) in used.shared + used.own


@pytest.fixture(params=["3.11", "3.12", "3.13"])
def attempts(request, attempts_on):
    return attempts_on(request.param)


def test_an_edit_reaches_the_jobs_that_may_have_run_or_read_the_function(attempts):
    assert [job for job in UNREACHED + REACHED if is_reached(attempts[job], "edited")] == REACHED


def test_what_the_server_ran_or_read_counts_for_every_job(attempts):
    assert all(is_reached(each, n) for each in attempts.values() for n in ("cached", "decorated"))


def test_the_probe_names_functions_as_the_driver_does(attempts):
    names = edited_functions(MODULE, MODULE.replace("body", "new")) - {"cached", "decorated"}
    assert names == {"edited", *BY_NAME.values()}
    for job, name in BY_NAME.items():
        assert {each for each in names if is_reached(attempts[job], each)} == {name}


def test_a_python_that_multiprocessing_starts_may_read_anything(attempts):
    assert EVERYTHING in attempts["in_process('spawn')"].touched


def test_a_link_counts_as_its_target(attempts):
    assert is_reached(attempts["linked.edited()"], "edited", "target.py")
    assert not is_reached(attempts["acme.edited()"], "edited", "target.py")


def test_on_an_old_python_every_file_counts_as_a_whole(attempts_on):
    attempts = attempts_on("3.8").values()
    assert all(each.functions is None and "acme.py" in each.touched for each in attempts)

"""Which pass a failure is blamed on, when an adapter catches some errors and not others."""

import subprocess
import sys
import textwrap

import pytest

from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.supervisor import Launch, Probe
from zoowatch_probe.protocol import Options, SelfTest
from zoowatch_probe.trace import Trace

ADAPTER = """
import os, signal, sys, time
from contextlib import suppress
from zoowatch_probe.adapter import Adapter, Program, Skip
from zoowatch_probe.static_types import Tensor, Types
from zoowatch_probe.trace import Inspection

def fail(text="later"):
    raise ValueError(text)

def look():
    return Inspection({})

class Scripted(Adapter):
    module = "json"

    def sample(self):
        return None, [], []

    def load(self, model):
        pass

    def compile(self, module, runnable):
        trace = self.trace

        def failing(name):
            with trace.running(name):
                fail(f"{name} broke")

        def caught(name):
            with suppress(ValueError):
                failing(name)

        def hooked(name, body=fail):
            trace.begin_pass(name, name, sys._getframe(), look)
            body()
            trace.end_pass(name, look)

        def copying(name):  # as native code does
            try:
                failing(name)
            except ValueError as error:
                text = str(error)
            raise RuntimeError(f"native: {text}")

        self.names = {**globals(), **locals(), "running": trace.running}
        exec(self.target.partition("# run")[0], self.names)

    def bind(self, compiled, inputs, names):
        exec(self.target.partition("# run")[2], self.names)
        return Program(list)
"""
CRASH = "os.kill(os.getpid(), signal.SIGSEGV)"
# What the adapter does; the outcome and the pass; and each pass run, with "!" if it never ended.
CASES = {
    "propagated": ("with running('A'): failing('B')", "error", "B", "A! >B!"),
    "caught": ("caught('A')\nwith running('B'): pass", "pass", None, "A! B"),
    "then an error": ("caught('A'); fail()", "error", None, "A!"),
    "then a failing pass": ("caught('A'); failing('B')", "error", "B", "A! B!"),
    "then a skip": ("caught('A'); raise Skip('no')", "skipped", None, "A!"),
    "then a later stage": ("caught('A')\n# run\nfail()", "error", None, "A!"),
    "then a crash": (f"caught('A'); {CRASH}", "crash", None, "A!"),
    "then an exit": ("caught('A'); os._exit(0)", "crash", None, "A!"),
    "then a crash in the outer": (
        f"with running('A'): caught('B'); {CRASH}",
        "crash",
        "A",
        "A! >B!",
    ),
    "then a crashing pass": (f"caught('A')\nwith running('B'): {CRASH}", "crash", "B", "A! B!"),
    "then a logged pass": ("caught('A'); trace.imported('B', (0, 0), look)", "pass", None, "A! B"),
    "the outer goes on": ("with running('A'): caught('B')", "degraded", "B", "A >B!"),
    "the outer fails": ("with running('A'): caught('B'); fail()", "error", "A", "A! >B!"),
    "two levels": (
        "with suppress(ValueError), running('A'): failing('B')\nfail()",
        "error",
        None,
        "A! >B!",
    ),
    "a fallback fails": ("try: failing('A')\nexcept ValueError: fail()", "error", None, "A!"),
    "translated": (
        "try: failing('A')\nexcept ValueError as e: raise KeyError() from e",
        "error",
        "A",
        "A!",
    ),
    "translated from None": (
        "try: failing('A')\nexcept ValueError: raise KeyError() from None",
        "error",
        "A",
        "A!",
    ),
    "a clean-up on the way": (
        """
        with running('A'):
            try: failing('B')
            finally:
                with running('C'): pass
        """,
        "error",
        "B",
        "A! >B! >C >B!",
    ),
    "in a hooked pass": ("hooked('A', lambda: failing('B'))", "error", "B", "A! >B!"),
    "copied by a hooked pass": ("hooked('A', lambda: copying('B'))", "error", "B", "A! >B!"),
    "caught in a hooked pass": ("hooked('A', lambda: caught('B'))", "degraded", "B", "A >B!"),
    "the hooked pass fails": ("hooked('A', lambda: (caught('B'), fail()))", "error", "A", "A! >B!"),
    "then a hooked pass": ("caught('A'); hooked('B', list); fail()", "error", None, "A! B"),
    "around a hooked pass": ("with running('A'): hooked('B')", "error", "B", "A! >B!"),
    "a hooked pass is caught": (
        "with running('A'):\n  with suppress(ValueError): hooked('B')\n  fail()",
        "error",
        "A",
        "A! >B!",
    ),
    "a block follows a caught hooked pass": (
        "with suppress(ValueError): hooked('A')\nfailing('B')",
        "error",
        "B",
        "A! B!",
    ),
    "a crash follows a caught hooked pass": (
        f"with suppress(ValueError): hooked('A')\n# run\n{CRASH}",
        "crash",
        None,
        "A!",
    ),
}


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    file = tmp_path_factory.mktemp("trace") / "scripted.py"
    file.write_text(ADAPTER)
    options = Options("job.service", adapter=f"{file}:Scripted")

    def run(code, seconds=60):
        request = SelfTest(textwrap.dedent(code))
        return attempt_from("", probe.ask(request, seconds, 8 << 30), seconds, 8 << 30, PassRules())

    with Probe(Launch(sys.executable, options)) as probe:
        yield run


@pytest.mark.probe
@pytest.mark.parametrize("name", CASES)
def test_a_failure_names_the_pass_that_it_came_through(attempt, name):
    code, *expected = CASES[name]
    found = attempt(code)
    runs = [f"{'>' * r.depth}{r.name}{'!' if r.wall_ms is None else ''}" for r in found.passes]
    assert [found.outcome, found.pass_name, " ".join(runs)] == expected, found.message


@pytest.mark.probe
def test_a_caught_error_is_the_message_of_a_degraded_job(attempt):
    assert attempt("with running('A'): caught('B')").message == "ValueError: B broke"


@pytest.mark.probe
def test_a_timeout_is_not_blamed_on_a_pass_that_had_raised(attempt):
    found = attempt("with running('A'): caught('B'); time.sleep(60)", seconds=2)
    assert (found.outcome, found.pass_name) == ("timeout", "A")


@pytest.mark.probe
def test_an_adapter_reports_types_and_the_innermost_pass_that_loses_one_is_named(attempt):
    code = """
        def typed(size):
            return lambda: Inspection({}, types=Types([Tensor("f32", [size], "relu")]))

        with running("Parse", typed(2)): pass
        with running("Outer", typed("n")):
            with running("Inner", typed(None)): pass
    """
    (unknown,) = attempt(code).unknown_types
    assert (unknown["pass_name"], unknown["stage"]) == ("Inner", "codegen")
    assert (unknown["operator"], unknown["type"]) == ("relu", "f32[?]")


def test_the_clock_counts_the_cpu_time_of_a_child_process():
    trace = Trace(2)
    _, before = trace.clock()
    burn = "import time\nwhile time.process_time() < 0.2: pass"
    subprocess.run([sys.executable, "-c", burn], check=True)
    assert trace.clock()[1] - before >= 0.2

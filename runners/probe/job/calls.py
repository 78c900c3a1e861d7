"""Calls a compiled model on each data set, and then again, and keeps what each call showed."""

from __future__ import annotations

import copy
import time
from dataclasses import dataclass, field
from typing import Any, Callable

from zoowatch_probe.adapter import Adapter, Missing, Program
from zoowatch_probe.formats.cases import Value, are_identical
from zoowatch_probe.job.memory import poisoned_memory
from zoowatch_probe.job.timing import sample_calls
from zoowatch_probe.job.wrong_passes import naming_the_failure

_MOST_COPIES = 24
_COPYING_SECONDS = 0.25


@dataclass
class Call:
    """What the calls on one data set showed."""

    outputs: list[Value]  # of the first call
    changed_input: str | None  # the name of an input that the first call wrote to
    later: list[tuple[int, list[Value]]] = field(default_factory=list)  # by the call's number
    latencies_ms: list[float] = field(default_factory=list)


@dataclass
class Caller:
    adapter: Adapter
    imported: Any
    compiled: Any
    names: list[str]  # of the inputs
    is_on_board: bool

    def bind(self, inputs: list[Value]) -> Program:
        program = self.adapter.bind(self.compiled, inputs, self.names)
        if self.is_on_board and not program.measure:
            raise Missing("The adapter took the board, but its `bind` would run on this machine.")
        return program

    def run(self, inputs: list[Value]) -> list[Value]:
        """Return the outputs of one call on `inputs`."""
        program = self.bind(copy.deepcopy(inputs))
        return _read(program, program.call())

    def run_elsewhere(self, inputs: list[Value]) -> list[list[Value]]:
        """Return the outputs of a few calls, each on a copy of `inputs` in other surroundings."""
        programs: list[Program] = []  # Each is kept, so that the next copy lies elsewhere.
        outputs = []
        deadline = time.monotonic() + _COPYING_SECONDS
        with poisoned_memory():
            while len(programs) < _MOST_COPIES and time.monotonic() < deadline:
                program = self.bind(copy.deepcopy(inputs))
                programs.append(program)
                outputs.append(_read(program, program.call()))
        return outputs

    def call(self, inputs: list[Value], is_timed: bool) -> Call:
        """Call the model on `inputs`. If it `is_timed`, the further calls are read too."""
        handed = copy.deepcopy(inputs)  # A runtime may work in their memory.
        program = self.bind(handed)
        with naming_the_failure(self.adapter, self.imported, inputs, self.names), poisoned_memory():
            outputs = _read(program, program.call())
        afterwards = program.inputs() if program.inputs else handed
        call = Call(outputs, self._changed_input(inputs, afterwards))
        if is_timed:
            call.latencies_ms = sample_calls(program, _keeping_news(program, call))
        return call

    def _changed_input(self, before: list[Value], after: list[Value]) -> str | None:
        for name, value, value_after in zip(self.names, before, after):
            if not are_identical([value], [value_after]):
                return name
        return None


def _read(program: Program, result: Any) -> list[Value]:
    return copy.deepcopy(program.read(result))  # The next call may use the same buffers.


def _keeping_news(program: Program, call: Call) -> Callable[[int, Any], None]:
    """Return a function that adds a later call's outputs to `call`, unless they are the same."""

    def keep(number: int, result: Any) -> None:
        outputs = _read(program, result)
        if not are_identical(outputs, call.later[-1][1] if call.later else call.outputs):
            call.later.append((number, outputs))

    return keep

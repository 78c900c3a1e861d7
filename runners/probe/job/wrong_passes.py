"""Names the pass behind wrong outputs or a failed run, where an adapter can do that.

A pass is named only by experiment: its output is the first that is wrong, or it is the only pass
without which the outputs are right.
"""

from __future__ import annotations

import copy
from contextlib import contextmanager
from typing import Any, Iterator

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.facts import AtFault, Wrong
from zoowatch_probe.formats.cases import Value
from zoowatch_probe.job.memory import poisoned_memory
from zoowatch_probe.job.our_faults import raise_unless_the_compilers
from zoowatch_probe.outputs.checking import OutputCheck
from zoowatch_probe.outputs.compare import Mismatch
from zoowatch_probe.protocol import WrongPass


def _outputs(adapter: Adapter, compiled: Any, inputs: list[Value], names: list[str]) -> list[Value]:
    program = adapter.bind(compiled, copy.deepcopy(inputs), names)
    with poisoned_memory():
        return program.read(program.call())


@contextmanager
def naming_the_pass(
    adapter: Adapter, imported: Any, check: OutputCheck, calls: list[list[Value]], names: list[str]
) -> Iterator[None]:
    """Name the pass behind a mismatch in the block, if that is an optimizer's fault.

    `calls` has the inputs of each call to make. `check` is for the last one.
    """
    try:
        yield
    except Mismatch as mismatch:

        def is_right(compiled: Any) -> bool:
            outputs = [_outputs(adapter, compiled, inputs, names) for inputs in calls]
            return not check.fault(outputs[-1], check.expected)

        if mismatch.at_fault == AtFault.OPTIMIZER:
            pass_name = adapter.pass_behind(imported, is_right)
            if pass_name:
                mismatch.blame_pass(pass_name)
        raise


@contextmanager
def naming_the_failure(
    adapter: Adapter, imported: Any, inputs: list[Value], names: list[str]
) -> Iterator[None]:
    """Name the pass behind an error in the block, if that pass made what a kernel refuses."""

    def runs(compiled: Any) -> bool:
        return _outputs(adapter, compiled, inputs, names) is not None

    try:
        yield
    except Exception as failure:
        raise_unless_the_compilers(failure)
        try:
            if adapter.baseline_is_unoptimised and adapter.baseline(imported, inputs, names):
                adapter.trace.culprit = adapter.pass_behind(imported, runs)
        except Exception as error:
            raise_unless_the_compilers(error)
        raise


def check_alternatives(
    adapter: Adapter, check: OutputCheck, inputs: list[Value], names: list[str]
) -> None:
    """Apply `check` to each pass that was tried on its own, and raise for the first wrong one.

    Every wrong one is reported, so that none hides another.
    """
    mismatches = []
    for name, compiled in adapter.alternatives():
        try:
            fault = check.fault(_outputs(adapter, compiled, inputs, names), check.expected)
        except Exception as error:
            raise_unless_the_compilers(error)
            fault = Mismatch(Wrong.VALUES, f"none, as it fails: {adapter.explain(error).message}")
        if fault:
            fault.blame_pass(name)
            mismatches.append(fault)
            adapter.trace.send(WrongPass(name, str(fault)))
    if mismatches:
        raise mismatches[0]

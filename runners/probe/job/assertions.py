"""Judges a model by the assertions in its own code, such as IREE's `check` operations."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.facts import Compared, Stage
from zoowatch_probe.outputs.compare import Mismatch
from zoowatch_probe.protocol import Facts

_MOST_SHOWN = 5


def check_assertions(adapter: Adapter) -> bool:
    """Raise Mismatch if an assertion failed in the model's run, or say whether it reached any."""
    reached = adapter.assertions()
    if not reached:
        return False
    adapter.trace.send(Facts(goal=Stage.COMPARE))
    with adapter.trace.stage(Stage.COMPARE):
        failures = [failure for failure in reached if failure is not None]
        if failures:
            # The worst comes first, as a compiler may run them in any order.
            failures.sort(key=lambda failure: (-(failure.error or 0.0), failure.detail))
            mismatch = Mismatch(*failures[0])
            if len(failures) > 1:
                mismatch.lines.append(f"{len(failures)} of its {len(reached)} checks fail. Also:")
                mismatch.lines += [failure.detail for failure in failures[1:_MOST_SHOWN]]
            raise mismatch
    adapter.trace.send(Facts(compared=Compared.VALUES))
    return True

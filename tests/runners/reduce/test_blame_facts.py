"""Blame goes by the facts that a job sends, whatever its message says."""

from types import SimpleNamespace

import pytest

from tests.support.endings import attempt_at, reworded
from zoowatch.runners.reduce.blame import blame
from zoowatch.runners.sweep.executor import Variant


@pytest.mark.parametrize(
    ("ending", "pass_name", "note"),
    [
        ("kernel", None, "A kernel is at fault"),
        ("optimizer", None, "An optimizer is at fault"),
        ("pass", "acme.Fuse", "The outputs are right without acme.Fuse."),
        ("values", None, "The pass is unknown"),
    ],
)
def test_a_reworded_mismatch_is_blamed_alike(ending, pass_name, note):
    executor = SimpleNamespace(
        run_variants=lambda trials: [reworded(attempt_at(ending)) for _ in trials]
    )
    variant = Variant(SimpleNamespace(key="job", model=SimpleNamespace(format="onnx"), board=None))
    blamed = blame(executor, variant, SimpleNamespace(info=SimpleNamespace(dissects=False)))
    assert blamed.pass_name == pass_name and blamed.note.startswith(note)

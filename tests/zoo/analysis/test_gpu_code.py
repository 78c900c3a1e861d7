"""Comparisons in which a vendor's tool has read the GPU code of one build, or of neither."""

from dataclasses import replace

import pytest

from tests.support.records import add_history, add_result, label
from zoowatch.zoo.analysis.diff import diff_results
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store.database import Store
from zoowatch_probe.facts import GPU_TOOLS

NO_KERNELS = Result("m", "b", "default", "cuda", Outcome.PASS, goal="codegen", checkers=["tir"])
ACCEPTED = replace(NO_KERNELS, checkers=["tir", "nvrtc"])
UNCOMPILED = replace(NO_KERNELS, cause="gpu-code-not-compiled")
REFUSED = replace(
    NO_KERNELS, outcome=Outcome.ERROR, stage="codegen", pass_name="nvrtc", message="expected a ;"
)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "changes"),
    [
        (ACCEPTED, ACCEPTED, "clean", []),
        (ACCEPTED, REFUSED, "regressions", ["regression"]),
        (REFUSED, ACCEPTED, "clean", ["fix"]),
        (ACCEPTED, UNCOMPILED, "none", []),
        (REFUSED, UNCOMPILED, "none", []),
        (UNCOMPILED, REFUSED, "none", ["changed"]),
        (UNCOMPILED, UNCOMPILED, "clean", []),
        (UNCOMPILED, ACCEPTED, "clean", []),
        (ACCEPTED, NO_KERNELS, "clean", []),
        (NO_KERNELS, UNCOMPILED, "clean", []),
        (ACCEPTED, replace(ACCEPTED, checkers=["nvrtc"]), "none", []),
        (NO_KERNELS, replace(ACCEPTED, checkers=["nvrtc"]), "none", []),
    ],
)
def test_code_that_was_not_compiled_is_no_evidence(old, new, verdict, changes):
    diff = diff_results([old], [new])
    assert (diff.verdict(), [change.direction for change in diff.changes]) == (verdict, changes)


def test_sql_tells_whether_the_code_was_compiled(project):
    store = add_history(Store.create(project.store), cpu="P")
    add_result(store, "metal", 0, "P", cause="gpu-code-not-compiled")
    for tool in GPU_TOOLS:
        add_result(store, tool, 0, "P", checkers=["tir", tool])
    store.ingest()
    rows = project.sql("SELECT model, gpu_code_compiled FROM results")
    expected = {"cpu": None, "metal": False} | dict.fromkeys(GPU_TOOLS, True)
    assert dict(row.values() for row in rows) == expected


def test_every_line_names_its_target_when_there_are_several(project):
    store = add_history(Store.create(project.store), broke="PE", lost="P?")
    for at, letter in enumerate("PF"):
        add_result(store, "broke", at, letter, " cuda", {"target": "cuda"})
        uncompiled = {"goal": "codegen", "cause": "gpu-code-not-compiled"}
        add_result(store, "lost", at, "P", " metal", {"target": "metal"}, **uncompiled)
    store.ingest()
    ends = label(0), label(1)
    printed = project.zoowatch("diff", *ends, expect=1).stdout
    assert "error in x.Fold (1 model; default for llvm;" in printed
    assert "error in Fuse (1 model; default for cuda;" in printed
    assert "Untested for llvm: lost" in printed
    assert "1 with GPU code that no vendor's tool compiled (metal)" in printed
    assert project.json("diff", *ends, expect=1)["gpu_code_not_compiled"] == 1

    markdown = project.zoowatch("report", *ends).stdout
    junit = project.zoowatch("report", *ends, "--format", "junit").stdout
    for title in ("broke 1 model in Fold for llvm", "broke 1 model in Fuse for cuda"):
        assert title in markdown and title in junit
    assert "- `lost` for llvm: The node was lost." in markdown

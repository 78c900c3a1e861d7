"""What ONNX Runtime's outputs are compared with, and which provider made them."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from zoowatch.runners.reduce import blame
from zoowatch.runners.reduce.bundle import Bundle
from zoowatch.runners.reduce.reduction import Progress
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.references import case_file
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.config import CompilerSettings, Config
from zoowatch.zoo.records.results import Result, as_result
from zoowatch_probe.adapters.onnxruntime.logs import placements_in
from zoowatch_probe.formats.cases import read_facts, read_sets, write_case
from zoowatch_probe.job.console import LogLine

OLD, NEW = "onnxruntime@1.20.1", "onnxruntime@installed"
AZURE = "AzureExecutionProvider"  # It loads, and takes no node.

# Users' adapters, and what only other hardware or a faulty build would do.
ADAPTERS = """
from zoowatch_probe.adapter import Adapter, Program
from zoowatch_probe.adapters import onnxruntime as ours

class OwnBaseline(Adapter):
    module = "onnxruntime"
    def load(self, model): pass
    def compile(self, module, runnable): pass
    def bind(self, compiled, inputs, names): return Program(lambda: inputs)
    def baseline(self, imported, inputs, names): return inputs

class Planted(ours.OnnxRuntimeAdapter):
    module = "onnxruntime"
    targets = ("cpu",)

    def reach(self):
        self.fault, self.target = self.target, "CPUExecutionProvider"
        if self.fault == "dropped":  # What it does with a provider that it cannot load.
            self.target = "AbsentExecutionProvider"
        if self.fault == "partial":
            self.target = "AzureExecutionProvider"
            ours.adapter.placements_in = lambda _: {self.target: 3, "CPUExecutionProvider": 1}
        self.targets = (self.target,)
        return super().reach()

    def baseline(self, imported, inputs, names):
        if self.fault == "raising":
            raise RuntimeError("no kernel")
        outputs = super().baseline(imported, inputs, names)
        if self.fault == "narrow":
            return [each[:1] for each in outputs]
        return [each + 1 for each in outputs] if self.fault == "hidden" else outputs
"""


def ceiled_pool(g):
    """Releases differ in how they average a last window that overhangs the padding."""
    sizes = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    x = g.input("x", [1, 1, 6, 6])
    return [g.op("AveragePool", x, ceil_mode=1, count_include_pad=1, **sizes)]


def padded_pool(g):
    """Some releases fuse the two, and then leave the padding out of the average."""
    padded = g.op("Pad", g.input("x", [1, 1, 6, 6]), g.ints(0, 0, 1, 1, 0, 0, 1, 1))
    return [g.op("AveragePool", padded, kernel_shape=[3, 3])]


def both_pools(g):
    padded = g.op("Pad", ceiled_pool(g)[0], g.ints(0, 0, 1, 1, 0, 0, 1, 1))
    return [g.op("AveragePool", padded, kernel_shape=[3, 3])]


def integer_product(g):
    weights = g.constant(np.full((16, 16), 127), "int8")
    return [g.op("MatMulInteger", g.input("x", [4, 16], "uint8"), weights)]


def rounded(g):
    return [g.op("QuantizeLinear", g.input("x", [4]), g.constant(0.1))]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnxruntime")
    (folder / "own.py").write_text(ADAPTERS)
    runners = {"own": "OwnBaseline", "planted": "Planted"}
    compilers = {k: CompilerSettings(runner=f"{folder}/own.py:{v}") for k, v in runners.items()}
    with DirectJobs(folder, Config(compilers=compilers)) as jobs:
        yield jobs


def without_reference(jobs, build):
    """Its case as it is when the reference lacks an operator."""
    model = jobs.model(build, seed=77)
    facts, sets = read_facts(case_file(model)), read_sets(case_file(model))
    facts.update(uncompared="the reference lacks it", has_other_set=False, repeatable=False)
    write_case(case_file(model), facts, [{"inputs": sets[0]["inputs"]}])
    return model


def with_given_outputs(jobs, build):
    data, _ = read_sets(case_file(jobs.model(build)))
    files = [jobs.folder / f"{build.__name__}_{role}.npy" for role in ("inputs", "outputs")]
    np.save(files[0], data["inputs"][0])
    np.save(files[1], data["outputs"][0])
    return jobs.model(build, inputs={"x": files[0]}, outputs=[files[1]])


def cause(attempt):
    assert attempt.outcome == "mismatch", attempt.message
    first, second, *_ = attempt.message.splitlines()
    assert first.startswith(("wrong values: ", "wrong shape: "))
    return second


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.parametrize("prepare", [DirectJobs.model, with_given_outputs])
def test_a_changed_kernel_and_a_wrong_fusion_are_told_apart(jobs, prepare):
    kernel, fusion = prepare(jobs, ceiled_pool), prepare(jobs, padded_pool)
    assert cause(jobs.run(kernel, OLD)) == "A kernel is at fault: the unoptimised run is wrong too."
    assert cause(jobs.run(kernel, OLD, opt_level=0)).startswith("A kernel is at fault")
    assert cause(jobs.run(fusion, OLD)).startswith("An optimizer is at fault")
    right = [jobs.run(kernel, NEW), jobs.run(fusion, NEW), jobs.run(fusion, OLD, opt_level=0)]
    assert [(each.outcome, each.message) for each in right] == [("pass", None)] * 3


@pytest.mark.probe
def test_a_wrong_kernel_does_not_hide_that_the_optimizers_change_the_outputs(jobs):
    attempt = jobs.run(jobs.model(both_pools), OLD)
    assert cause(attempt).startswith("A kernel is at fault")
    assert attempt.message.splitlines()[2].startswith("The optimised run also differs")


@pytest.mark.probe
def test_a_kernel_that_only_the_unoptimised_run_uses_is_still_checked(jobs):
    model = jobs.model(models.two_layers)
    hidden, narrow = (jobs.run(model, "planted@installed", each) for each in ("hidden", "narrow"))
    assert cause(hidden) == "A kernel is at fault: only the unoptimised run is wrong."
    assert hidden.max_error == pytest.approx(1, abs=1e-4)
    assert narrow.message.startswith("wrong shape: output 0 is (1, 16), expected (2, 16)\nA kernel")


@pytest.mark.probe
def test_saturation_on_this_processor_is_no_fault_and_a_wrong_shape_still_is(jobs):
    model = jobs.model(integer_product)
    data, _ = read_sets(case_file(model))
    (plain,) = models.run(onnx.load(model.path), {"x": data["inputs"][0]}).values()
    saturates = not np.array_equal(plain, data["outputs"][0])
    attempt = jobs.run(model, NEW)
    assert attempt.outcome == "pass"
    assert ("kernels saturate on this processor" in (attempt.message or "")) == saturates
    assert cause(jobs.run(model, "planted@installed", "narrow")).startswith("A kernel is at fault")


@pytest.mark.probe
def test_without_a_reference_the_unoptimised_run_is_compared_with(jobs):
    model = without_reference(jobs, padded_pool)
    wrong, right = jobs.run(model, OLD), jobs.run(model, NEW)
    assert cause(wrong).startswith("An optimizer is at fault")
    assert (wrong.goal, right.goal, right.outcome) == ("compare", "compare", "pass")
    assert right.message == (
        "Values were compared only with this build's unoptimised run: the reference lacks it."
    )
    for lone in jobs.run(model, NEW, opt_level=0), jobs.run(model, "planted@installed", "raising"):
        assert (lone.outcome, lone.goal) == ("pass", "run")
        assert lone.message == "Not compared: the reference lacks it."
    assert jobs.run(without_reference(jobs, rounded), NEW).message.endswith("needs an `atol`.")


@pytest.mark.probe
def test_a_users_baseline_still_replaces_the_reference(jobs):
    attempt = jobs.run(jobs.model(models.two_layers), "own@installed")
    assert (attempt.outcome, attempt.message, attempt.max_error) == ("pass", None, 0)


@pytest.mark.probe
@pytest.mark.index
@pytest.mark.parametrize(
    ("prepare", "build", "message"),
    [
        (DirectJobs.model, ceiled_pool, "rounding does not explain output 0"),
        (DirectJobs.model, padded_pool, "rounding does not explain output 0"),
        (without_reference, padded_pool, "Not equal to tolerance"),  # None was measured.
    ],
)
def test_the_reproducer_fails_on_the_bad_build_alone(jobs, tmp_path, prepare, build, message):
    model = prepare(jobs, build)
    job, attempt = jobs.job(model, OLD), jobs.run(model, OLD)
    good = Result(model.name, NEW, "default", job.target, jobs.run(model, NEW).outcome)
    bad = as_result(attempt, replace(good, build=OLD))
    (change,) = changes_between(good, bad)
    assert change.direction == "regression"
    bundle = Bundle(
        tmp_path / "bug", TargetFailure(job, jobs.resolve(OLD), bad, change, jobs.resolve(NEW))
    )
    bundle.write(Progress(Variant(job), attempt, [], (), None))

    def reproduce(python):
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        command = [python, bundle.folder / "repro.py"]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    on_old = reproduce(jobs.resolve(OLD).source.realize().python)
    assert message in on_old.stderr
    assert reproduce(sys.executable).stdout == "No failure.\n"


@pytest.mark.probe
def test_blame_finds_the_transformer_behind_a_low_score(project):
    models.save(project.folder / "net.onnx", padded_pool)
    entry = 'models.net = {path = "net.onnx", metric = "sqnr", threshold = 40}'
    project.write("zoowatch.toml", entry)
    assert project.json("blame", "net", "--build", OLD)["pass"] == "Level1_RuleBasedTransformer"


@pytest.mark.probe
def test_blame_seeks_no_pass_for_a_kernels_fault(jobs):
    model = jobs.model(ceiled_pool)
    executor = SimpleNamespace(run_variants=lambda _: [jobs.run(model, OLD)])
    found = blame.blame(executor, Variant(jobs.job(model, OLD)), jobs.resolve(OLD))
    assert (found.pass_name, found.note.partition(":")[0]) == (None, "A kernel is at fault")


@pytest.mark.probe
@pytest.mark.parametrize("spec", [OLD, NEW])
def test_a_provider_that_is_given_no_node_does_not_pass(jobs, spec):
    attempt = jobs.run(jobs.model(models.two_layers), spec, AZURE)
    assert (attempt.outcome, attempt.stage, attempt.pass_name) == ("unsupported", "transform", None)
    assert attempt.message.startswith(f"{AZURE} takes none of the model's nodes")


@pytest.mark.probe
def test_a_provider_that_is_dropped_is_untested_and_one_with_a_share_says_so(jobs):
    model = jobs.model(models.two_layers)
    dropped, partial = (jobs.run(model, "planted@installed", t) for t in ("dropped", "partial"))
    assert dropped.outcome == "untested"
    assert dropped.message.startswith("AbsentExecutionProvider does not load on this machine: ")
    assert partial.outcome == "pass"
    assert partial.message == f"{AZURE} was given 3 of 4 nodes, and CPUExecutionProvider the rest."
    assert partial.fallbacks == {"nodes left to CPUExecutionProvider": 1}


@pytest.mark.parametrize(
    "log",
    [
        [
            " Node(s) placed on [A]. Number of nodes: 2",
            " Node(s) placed on [B]. Number of nodes: 1",
        ],
        [" Provider: [A]: [Conv (c), Relu (r), ]", " Provider: [B]: [Shape (), ]"],
    ],
)
def test_a_mixed_placement_is_read_from_the_log(log):
    assert placements_in([LogLine(text) for text in log]) == {"A": 2, "B": 1}


def no_tensor(g):
    g.input("x", [2])
    return [g.op("SequenceEmpty")]


def empty(g):
    return [g.op("Relu", g.input("x", [0, 2]))]


def undefined(g):
    return [g.op("Sqrt", g.op("Neg", g.op("Exp", g.input("x", [4]))))]


def partly_undefined(g):
    return [*undefined(g), g.op("Relu", "x")]


def random(g):
    return [g.op("RandomNormalLike", g.input("x", [4]))]


@pytest.mark.probe
@pytest.mark.parametrize(
    ("build", "note"),
    [
        (no_tensor, "Nothing was compared: the model returns no tensor."),
        (empty, "Only shapes and dtypes were compared: the expected outputs are empty."),
        (undefined, "No number was compared: the expected outputs are all NaN."),
        (random, "Only shapes and dtypes were compared: the model is random."),
        (partly_undefined, None),
    ],
)
def test_a_pass_that_compared_no_number_says_so(jobs, build, note):
    attempt = jobs.run(jobs.model(build), NEW)
    assert (attempt.outcome, attempt.message) == ("pass", note)
    assert (attempt.max_error is None) == bool(note)

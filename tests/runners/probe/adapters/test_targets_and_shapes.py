"""Whether the asked-for processor got the job, and whether its dynamic sizes were fixed or lost."""

import json

import pytest

from tests.support.direct_jobs import DirectJobs
from tests.support.project import ROOT
from zoowatch.runners.host.events import parse_events
from zoowatch.runners.sweep import job_requests
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.references import case_file
from zoowatch.zoo.config import load_config
from zoowatch.zoo.config.pipelines import find_pipeline
from zoowatch_probe.formats.cases import read_facts, read_sets, write_case
from zoowatch_probe.protocol import Variation

TVM, ORT = "tvm@installed", "onnxruntime@installed"


def batched(g):
    return [g.op("Relu", g.input("x", ["batch", 4]))]


def fixed(g):
    return [g.op("Relu", g.input("x", [2, 4]))]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    with DirectJobs(tmp_path_factory.mktemp("shapes")) as jobs:
        yield jobs


@pytest.mark.probe
@pytest.mark.parametrize(
    ("spec", "build", "dynamic", "frozen"),
    [
        (TVM, batched, False, True),
        (TVM, batched, True, None),
        (TVM, fixed, False, None),
        (ORT, batched, False, None),
    ],
)
def test_a_job_is_frozen_if_its_compiler_was_told_sizes(jobs, spec, build, dynamic, frozen):
    attempt = jobs.run(jobs.model(build, dynamic=dynamic), spec)
    assert (attempt.outcome, attempt.frozen) == ("pass", frozen)


@pytest.mark.probe
@pytest.mark.parametrize(
    ("build", "dynamic", "frozen"),
    [(batched, False, True), (batched, True, True), (fixed, False, None)],
)
def test_a_conversion_freezes_whatever_was_dynamic(jobs, build, dynamic, frozen):
    model = jobs.model(build, dynamic=dynamic)
    conversion = Conversion(model, "onnx")  # A copy, as real converters take seconds to load.
    conversion.folder.mkdir(parents=True, exist_ok=True)
    conversion.file.write_bytes(model.path.read_bytes())
    facts = read_facts(case_file(model)) | {"dynamic": False}  # as after one that fixes the sizes
    write_case(conversion.case, facts, read_sets(case_file(model)))
    attempt = jobs.attempt(
        job_requests._job_request(jobs.job(model, ORT), jobs.resolve(ORT), conversion, Variation()),
        ORT,
    )
    assert (attempt.outcome, attempt.frozen) == ("pass", frozen)


@pytest.mark.probe
@pytest.mark.parametrize("variant", [None, "each-pass"])
def test_only_the_sizes_that_a_model_leaves_open_are_unknown(jobs, variant):
    assert jobs.run(jobs.model(fixed, dynamic=False), TVM, variant=variant).unknown_types == []
    unknown = jobs.run(jobs.model(batched, dynamic=True), TVM, variant=variant).unknown_types
    assert [(part["output"], part["axis"]) for part in unknown] == [(None, None), (0, 0)]
    assert {(part["type"], part["pass_name"], part["regained_in"]) for part in unknown} == {
        ("float32[?, 4]", "from_onnx", None)
    }


@pytest.mark.probe
def test_a_pass_that_forgets_sizes_is_named_though_the_outputs_are_right(jobs):
    pipelines = f'pipelines.own.passes = ["{ROOT}/tests/support/planted_passes.py:forgetting"]'
    (jobs.folder / "zoowatch.toml").write_text(pipelines)
    passes = find_pipeline("own", load_config(jobs.folder / "zoowatch.toml")).passes
    attempt = jobs.run(jobs.model(fixed, dynamic=False), TVM, passes=passes)
    assert attempt.outcome == "pass"
    assert [
        (part["output"], part["axis"], part["pass_name"]) for part in attempt.unknown_types
    ] == [
        (None, None, "acme.ForgetShapes"),
        (0, 0, "acme.ForgetShapes"),
        (0, 1, "acme.ForgetShapes"),
    ]


def test_frozen_must_be_a_boolean():
    assert parse_events(b'{"event": "facts", "frozen": 1}')[0].kind == "garbled"


@pytest.mark.probe
def test_tvm_does_not_pass_on_a_generic_processor_in_place_of_the_named_one(jobs):
    unknown, known = (
        jobs.run(jobs.model(fixed), TVM, json.dumps({"kind": "llvm", "mcpu": name}))
        for name in ("no-such-processor", "generic")
    )
    assert unknown.outcome == "skipped"
    assert unknown.message.startswith("This build's LLVM has no processor no-such-processor")
    assert (known.outcome, known.message) == ("pass", None)

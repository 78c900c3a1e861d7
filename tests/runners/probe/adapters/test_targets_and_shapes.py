"""Whether the asked-for processor got the job, and whether its dynamic sizes were fixed."""

import json

import pytest

from tests.support.direct_jobs import DirectJobs
from zoowatch.runners.host.events import parse_events
from zoowatch.runners.sweep import job_requests
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.references import case_file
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
    conversion.case.write_bytes(case_file(model).read_bytes())
    attempt = jobs.attempt(
        job_requests._job_request(jobs.job(model, ORT), jobs.resolve(ORT), conversion, Variation()),
        ORT,
    )
    assert (attempt.outcome, attempt.frozen) == ("pass", frozen)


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

"""IREE, on two real releases."""

from pathlib import Path

import onnx
import pytest

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from tests.support.project import SharedProject, system_program
from zoowatch_probe.adapters.iree.tensor_types import types_after
from zoowatch_probe.static_types import Tensor, Types

pytestmark = [pytest.mark.probe, pytest.mark.index, pytest.mark.long]

OLD, NEW = "iree@3.12.0", "iree@3.13.0"
SCRIPT_FLAG = "--iree-preprocessing-transform-spec-filename=break.mlir"
# The verifier takes no visibility of that name.
BREAKING_SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["util.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %value = transform.param.constant "planted" -> !transform.any_param
    transform.annotate %f "sym_visibility" = %value : !transform.any_op, !transform.any_param
    transform.yield
  }
}
"""
CONFIG = f"""
pipelines.broken.flags = ["--iree-opt-level=O1", "{SCRIPT_FLAG}"]
pipelines.unverified.flags = ["--verify=false"]
"""
BODIES = {
    "stablehlo": "%y = stablehlo.add %x, %x : T",
    "tosa": "%y = tosa.add %x, %x : (T, T) -> T",
    "linalg": "%e = tensor.empty() : T\n%y = linalg.copy ins(%x : T) outs(%e : T) -> T",
    "mistyped": "%y = stablehlo.add %x, %x : (T, T) -> tensor<3xf32>",
}
ONE = "%x = util.unfoldable_constant dense<[1.0, 0.0]> : T\n"
CHECKS = {
    "holds": ONE
    + """check.expect_almost_eq_const(%x, dense<[1.05, 0.0]> : T, atol 0.1) : T
    check.expect_eq(%x, %x) : T
    %one = util.unfoldable_constant 1 : i32
    check.expect_true(%one) : i32""",
    "fails": ONE
    + """check.expect_eq_const(%x, dense<[2.0, 0.0]> : T) : T
    check.expect_eq_const(%x, dense<[1.0, -0.0]> : T) : T
    check.expect_almost_eq_const(%x, dense<[1.05, 0.0]> : T) : T
    %one = util.unfoldable_constant 1 : i32
    check.expect_false(%one) : i32
    %some = util.unfoldable_constant dense<[1, 0]> : tensor<2xi32>
    check.expect_all_true(%some) : tensor<2xi32>""",
    "unsupported": ONE
    + "%y = stablehlo.custom_call @nope(%x) : (T) -> T\ncheck.expect_eq(%x, %y) : T",
}
# It hands on the real compiler's output up to a pass's start, and dies there.
DYING_COMPILER = """\
#!/usr/bin/env python3
import os, signal, subprocess, sys

real = {real!r}
if "model.mlir" not in sys.argv or "dies" not in open("model.mlir").read():
    os.execv(real, [real, *sys.argv[1:]])
with subprocess.Popen([real, *sys.argv[1:]], stdout=-1, stderr=-2) as process:
    for line in process.stdout:
        os.write(1, line)
        if b"running `FormDispatchRegionsPass" in line:
            process.kill()
            os.kill(os.getpid(), signal.SIGSEGV)
"""


def mlir_function(body):
    text = f"func.func @main(%x: T) -> T {{\n{body}\nreturn %y : T\n}}\n"
    return text.replace("T", "tensor<4xf32>")


@pytest.fixture(scope="module")
def iree(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("iree"))
    project.write("zoowatch.toml", CONFIG)
    project.write("break.mlir", BREAKING_SCRIPT)
    models.save(project.folder / "net.onnx")
    return project


def passes_of(project, model, pipeline="default"):
    where = f"model = '{model}' AND pipeline = '{pipeline}' AND latest"
    return project.sql(f"FROM passes WHERE {where} ORDER BY seq")


def test_it_conforms(iree):
    checks = iree.json("conform", NEW)[NEW]
    assert len(checks) >= 12 and all(each["holds"] for each in checks)


def test_passes_are_nested_timed_and_verified_and_phases_have_fingerprints(iree):
    result = iree.run("net.onnx", "--build", NEW)["net"]
    assert (result["outcome"], result["message"]) == ("pass", None)
    runs = passes_of(iree, "net")
    phases = [run for run in runs if run["name"].startswith("phase:")]
    assert len(runs) > 500 and max(run["depth"] for run in runs) >= 3
    assert {run["verdict"] for run in runs} == {"ok"}
    assert all(run["self_cpu_ms"] >= 0 for run in runs)
    assert {"phase:flow", "phase:hal", "phase:vm"} <= {run["name"] for run in phases}
    assert all(run["fingerprint"] for run in phases)
    assert "flow.dispatch" in iree.zoowatch("ir", "net.onnx", "--pass", "phase:flow").stdout
    assert iree.json("show", "net", "--build", NEW, "--pipeline", "default")["unknown_types"] == []


@pytest.mark.system
def test_bare_gpu_targets_get_an_architecture_and_their_code_meets_the_vendors_tools(iree):
    system_program("spirv-val")
    iree.write("add.mlir", mlir_function(BODIES["tosa"]))
    targets = ["--target", "cuda", "--target", "vulkan", "--target", "hip"]
    results = iree.run("add.mlir", "--build", NEW, *targets, by="target")
    assert {result["outcome"] for result in results.values()} == {"pass"}
    assert "accepts its GPU code for sm_80" in results["cuda"]["message"]
    compiled = {target: result.get("gpu_code_compiled") for target, result in results.items()}
    assert compiled == {"cuda": True, "vulkan": True, "hip": None}


def test_a_dynamic_size_is_seen_in_the_phases_before_dispatches():
    ir = b"%0 = tensor.empty() : tensor<4xf32>\n  %1 = tensor.empty(%n) : tensor<4x?xf32>"
    assert types_after("input", ir) == Types([Tensor("f32", [4, None], "tensor.empty")])
    assert types_after("flow", ir) is None


def test_mlir_text_runs_and_is_judged_by_its_checks_or_by_stablehlos_reference(iree):
    tests = [f"func.func @{name}() {{\n{body}\nreturn\n}}\n" for name, body in CHECKS.items()]
    iree.write("texts/ops.mlir", "\ufeff" + "".join(tests).replace("T", "tensor<2xf32>"))
    for name, body in BODIES.items():
        iree.write(f"texts/{name}.mlir", mlir_function(body))
    results = iree.run("texts", "--build", NEW)
    assert results.pop("ops@unsupported")["outcome"] == "unsupported"
    fails = results.pop("ops@fails")
    assert (fails["outcome"], fails["stage"]) == ("mismatch", "compare")
    assert "is 1.0 and should be 2.0" in fails["message"]
    assert "5 of its 5 checks fail" in fails["message"]
    assert "ops@holds" in results
    mistyped = results.pop("mistyped")
    assert (mistyped["outcome"], mistyped["stage"]) == ("error", "import")
    assert {each["outcome"] for each in results.values()} == {"pass"}
    uncompared = {name for name, each in results.items() if each["message"]}
    assert uncompared == {"tosa", "linalg"}


def test_an_onnx_model_too_large_for_our_shape_inference_is_not_blamed_on_iree(tmp_path):
    with DirectJobs(tmp_path) as jobs:
        model = jobs.model(models.two_layers)
        # The weight is added only now, which spares the reference from reading it.
        proto = onnx.load(model.path)
        weight = proto.graph.initializer.add(name="w", data_type=onnx.TensorProto.UINT8)
        weight.dims.append(2**31)
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="w")
        model.path.write_bytes(proto.SerializeToString())
        with (tmp_path / "w").open("wb") as sparse:
            sparse.truncate(2**31)
        attempt = jobs.run(model, NEW)
    assert attempt.outcome == "skipped" and "2 GiB or more" in attempt.message


def test_a_pass_whose_output_the_verifier_refuses_is_named_and_reduced(iree):
    result = iree.run("net.onnx", "--build", NEW, "--pipeline", "broken")["net"]
    assert (result["outcome"], result["pass"]) == ("ill-typed", "InterpreterPass")
    assert "visibility" in result["message"]
    shown = iree.zoowatch("ir", "net.onnx", "--pipeline", "broken", "--diff").stdout
    assert any(line[0] == "+" and "planted" in line for line in shown.split("\n") if line)
    arguments = ["net.onnx", "--bad", NEW, "--pipeline", "broken", "--out", "bug"]
    summary = iree.json("reduce", *arguments)
    assert (summary["pass"], summary["reproduces"]) == ("InterpreterPass", True)
    script = (iree.folder / "bug/repro.py").read_text()
    assert "break.mlir" in script and "O1" not in script


def test_a_flag_that_turns_the_verifier_off_leaves_the_passes_unchecked(iree):
    assert iree.run("net.onnx", "--build", NEW, "--pipeline", "unverified")["net"]["stage"] is None
    _, *compiled = passes_of(iree, "net", "unverified")
    assert {run["verdict"] for run in compiled} == {"unchecked"}


def test_a_compiler_that_dies_names_its_pass_and_keeps_those_before(project):
    project.write("zoowatch.toml", 'compilers.iree.env.IREE_TOOL_PATH = "{config}/bin"')
    project.write("dies.mlir", "// dies\n" + mlir_function(BODIES["tosa"]))
    python = Path(DirectJobs(project.folder).resolve(NEW).source.realize().python)
    (real,) = python.parents[1].glob("lib/*/site-packages/iree/compiler/*/iree-compile")
    project.write("bin/iree-compile", DYING_COMPILER.format(real=str(real))).chmod(0o755)
    result = project.run("dies.mlir", "--build", NEW)["dies"]
    assert (result["outcome"], result["pass"]) == ("crash", "FormDispatchRegionsPass")
    assert "SIGSEGV" in result["message"]
    runs = passes_of(project, "dies")
    assert sum(run["verdict"] == "ok" for run in runs) > 50
    assert (runs[-1]["verdict"], runs[-1]["wall_ms"]) == ("unchecked", None)


def test_bisect_names_the_release_and_the_pass_that_broke_reverse_sequence(project):
    model = "onnx-node:test_reversesequence_time"
    results = project.run(model, "--build", OLD, "--build", NEW, by="build")
    assert [results[build]["outcome"] for build in (OLD, NEW)] == ["pass", "error"]
    (culprit,) = project.json("bisect", model, "--good", OLD, "--bad", NEW)["culprits"]
    assert (culprit["first_after"], culprit["pass"]) == (NEW, "SerializeTargetExecutablesPass")

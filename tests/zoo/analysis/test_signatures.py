import os
import subprocess
import sys

import pytest

from zoowatch.runners.cluster.source_links import link_packages
from zoowatch.zoo.analysis.verdicts.signatures import gist, signature_of
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Var lv12 is not defined.", "Var input_ids is not defined."),
        ("Node /layer.0/Add cannot handle inputs.", "Node  cannot handle inputs."),
        (
            "buffer pad_temp is used at <root>.body[1].x here",
            "buffer T_exp is used at <root>.y here",
        ),
        ("failed in /a/b/c.cc:12: at 0x7f00", "failed in /other/place/c.cc:99: at 0xbeef"),
        ("shapes (1, 3, 224) and [2]", "shapes (5,) and [7, 7]"),
        ("no input 'pixel_values' here", "no input 'x' here"),
        ("no weight 'encoder.layer.weight'", "no weight 'decoder.bias'"),
        ("operator 'Conv_3' has no input", "operator 'Gemm_117' has no input"),
        ('R.add(lv1, R.const(2, "int32")) uses T.float32', "R.add(x, y) uses T.float16"),
        ("off by 1.5e-3\nfirst trace", "off by -7\nsecond trace"),
    ],
)
def test_one_fault_has_one_gist(one, other):
    assert gist(one) == gist(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("operators are not supported: LSTM", "operators are not supported: GRU"),
        ("not supported yet: 'MAX_POOL_2D'.", "not supported yet: 'SOFTMAX'."),
        ("KeyError: 'num_heads'", "KeyError: 'axis'"),
        ("failed to legalize 'torch.aten.conv2d'", "failed to legalize 'torch.aten.topk'"),
        ("'tosa.add' op is wrong", "'tosa.mul' op is wrong"),
        ("cannot convert `aten::topk`", "cannot convert `aten::sort`"),
        ('Unsupported operator "Gelu"', 'Unsupported operator "Mish"'),
        ("'Var' object has no attribute 'value'", "'Var' object has no attribute 'tolist'"),
        ("R.add(x, y) is wrong", "R.power(x, y) is wrong"),
        ("died of SIGSEGV", "died of SIGABRT"),
    ],
)
def test_different_faults_have_different_gists(one, other):
    assert gist(one) != gist(other)


def signature(outcome, message, pass_name=None, **facts):
    return signature_of(Result("m", "b", "p", "t", outcome, "codegen", pass_name, message, **facts))


def test_a_pass_keeps_its_signature_in_another_namespace():
    assert signature(Outcome.ERROR, "x", "tirx.Simplify") == signature(
        Outcome.ERROR, "x", "s_tir.Simplify"
    )


def test_a_mismatch_is_of_values_shape_or_dtype():
    mismatches = [
        ("3 of 4, nan", "values"),
        ("strings", "values"),
        ("()", "shape"),
        ("x", "dtype"),
    ]
    assert [signature(Outcome.MISMATCH, text, wrong=what).gist for text, what in mismatches] == [
        "values",
        "values",
        "shape",
        "dtype",
    ]


@pytest.mark.parametrize(
    "message",
    [
        "Var lv1 is not defined at <root>.body in /a/b/c.cc:1 (0x1f, 'x', [1, 2])",
        "KeyError: 'num_heads'",
        "failed to legalize operation 'torch.aten.conv2d'",
        "not supported yet: 'MAX_POOL_2D'. R.add(x, y) uses T.float32 (3 vs. 4)",
        "Check failed: size() == 0: Found unbound type variables in fn (%x) { %x }",
    ],
)
def test_a_gist_is_its_own_gist_so_that_shared_results_keep_their_signatures(message):
    assert gist(gist(message)) == gist(message)


def test_a_node_that_has_each_package_in_a_folder_of_its_own_gives_the_same_gist(tmp_path):
    uploads = []
    for package in link_packages(tmp_path):
        upload = tmp_path / f"{package.name}-upload"
        upload.mkdir()
        package.rename(upload / package.name)
        uploads.append(str(upload))
    text = "TIR is ill-formed: buffer A is used at <root>.body.seq[1] by R.add(x, R.const(2))"
    code = f"from zoowatch.zoo.analysis.verdicts.signatures import gist; print(gist({text!r}))"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(uploads)}
    there = subprocess.check_output([sys.executable, "-P", "-c", code], env=env, timeout=120)
    assert there.decode().strip() == gist(text)

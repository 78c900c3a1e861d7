"""What a name that was typed into a box finds."""

import pytest

from zoowatch.dashboard.widgets.controls import matches


@pytest.mark.parametrize(
    ("typed", "name", "found"),
    [
        ("", "Conv-1d", True),
        ("  CONV ", "Conv-1d", True),
        ("qdq conv", "qdq_conv_chain", True),
        ("fuse ops", "relax.FuseOps", True),
        ("relax.transform.FuseOps", "FuseOps", True),
        ("s_tir::stmtsimplify", "tirx.StmtSimplify", True),
        ("relax.FuseOps", "FuseOpsByPattern", False),
        ("torch.add", "tflite.ADD-int16", False),
        ("1.20.0", "onnxruntime@1.21.0", False),
        ("conv", "Gemm", False),
    ],
)
def test_case_spaces_and_namespaces_are_forgiven(typed, name, found):
    assert matches(typed, name) == found

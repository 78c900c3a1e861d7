"""What a name that was typed into a box finds."""

import pytest

from zoowatch.dashboard.widgets.controls import matches, named_by


@pytest.mark.parametrize(
    ("typed", "name", "found"),
    [
        ("", "Conv-1d", True),
        ("  CONV ", "Conv-1d", True),
        ("qdq conv", "qdq_conv_chain", True),
        ("float16 conv", "Conv-group_2-float16", True),
        ("conv float16", "Conv-group_2", False),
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


CHOICES = {
    "": "All",
    "Conv": "Conv",
    "ConvTranspose": "ConvTranspose",
    "FuseOps": "FuseOps",
    "acme@git:0123456789abcdef": "acme@git:0123456789 (PR 157)",
    "acme@git:fedcba9876543210": "acme@git:fedcba9876 (PR 158)",
}


@pytest.mark.parametrize(
    ("typed", "in_a_search_box", "in_a_list"),
    [
        ("conv", ["Conv"], ["Conv"]),
        ("con", ["Conv", "ConvTranspose"], []),
        ("transpose", ["ConvTranspose"], []),
        ("relax.transform.fuse_ops", ["FuseOps"], ["FuseOps"]),
        ("pr 157", ["acme@git:0123456789abcdef"], []),
        ("FEDCBA987654", ["acme@git:fedcba9876543210"], []),
        ("all", [], []),
    ],
)
def test_a_whole_name_wins_and_a_link_to_a_list_needs_one(typed, in_a_search_box, in_a_list):
    assert named_by(typed, CHOICES) == in_a_search_box
    assert named_by(typed, CHOICES, whole=True) == in_a_list

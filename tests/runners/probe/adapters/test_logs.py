"""Reading compilers' logs. The lines are made up, in the forms that TensorFlow writes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.adapters.onnxruntime.logs import transformers_in
from zoowatch_probe.adapters.tensorflow import logs
from zoowatch_probe.job.console import parse_lines

OLD, NEW = (
    "2026-01-01 00:00:0{}.000000: {} a/b.cc:1] ",
    "{1}0000 00:00:179821108{0}.000000  7 b.cc:1] ",
)
GRAPPLER = [
    ("I", "Optimize GrapplerItem: item.id=main num_optimizers=3"),
    ("I", "first{a,b{c=0}}: Graph size after: 2 nodes (0), 1 edges (0), time = 500ms."),
    ("I", "Dumped Graph to d/after_MetaOptimizer_iteration_0_first{a,b{c=0}}_1234567.pb"),
    ("I", "Dumped Graph to d/after_MetaOptimizer_iteration_0_idle_one_1234567_1.pbtxt"),
    ("E", "third failed: INTERNAL: no way"),
    ("I", "Replace function library with a stub for fourth"),
]
HLO = ["  HLO pass outer", "  HLO pass inner", "HLO pass: inner time: 1 us", "  HLO pass stuck"]
OTHERS = [
    "... Execution time report ...",
    "    0.0100 ( 10.0%)    SomePass",
    "    0.0100 (100.0%)  Total",
    "Applying graph transformer Fold on step 1.",
    "GraphTransformer Fold modified: 1 with status: OK",
    "error: it broke",
]


def test_grapplers_passes_read_alike_in_both_forms_of_the_log():
    for prefix in (OLD, NEW):
        text = "\n".join(prefix.format(i, level) + line for i, (level, line) in enumerate(GRAPPLER))
        (graph,) = logs.grappler_graphs(parse_lines(text))
        steps = [(s.name, round(s.end - s.start, 3), bool(s.dump), s.failure) for s in graph.steps]
        assert steps == [
            ("first", 0.5, True, None),
            ("idle_one", 0, True, None),
            ("third", 1, False, "INTERNAL: no way"),
        ]
        assert (graph.running, graph.finished, graph.dumping) == ("fourth", False, 2)


def test_an_hlo_pass_that_never_ends_is_left_open():
    (outer,) = logs.hlo_passes(parse_lines("\n".join(NEW.format(1, "I") + line for line in HLO)))
    assert [(p.name, p.end is None) for p in [outer, *outer.inside]] == [
        ("outer", True), ("inner", False), ("stuck", True),
    ]  # fmt: skip


VERIFIED = [
    "Running HLO pass pipeline on module m: plain",
    *("  HLO pass early", "HLO pass: early time: 1 us"),
    "Running HLO pass pipeline on module m: checked",
    "    Invariant checker done hlo-verifier",
    *("  HLO pass first", "HLO pass: first time: 1 us"),
    "  HLO pass outer",
    "Running HLO pass pipeline on module m: inner",
    "    Invariant checker done hlo-verifier",
    *("  HLO pass inner", "    Invariant checker done hlo-verifier", "HLO pass: inner time: 1 us"),
    "HLO pass: outer time: 1 us",
]


@pytest.mark.parametrize(
    ("is_trusted", "error", "verdicts"),
    [
        (True, None, [None, "", "", ""]),
        (False, None, [None] * 4),
        (True, "no such fusion", [None, "", None, None]),
        (True, "wrong shape\n\nFailed after inner", [None, "", None, "wrong shape"]),
    ],
)
def test_an_hlo_pass_has_a_verdict_only_where_the_verifier_ran(is_trusted, error, verdicts):
    lines = parse_lines("\n".join(NEW.format(1, "I") + line for line in VERIFIED))
    early, first, outer = logs.hlo_passes(lines, is_trusted, error)
    assert [
        p.inspection.checks.get("hlo") for p in (early, first, outer, *outer.inside)
    ] == verdicts
    assert (outer.end is None) == bool(verdicts[-1])


def test_mlir_passes_have_no_verdict_once_one_has_failed():
    lines = parse_lines("\n".join(OTHERS[:3] * 2))
    assert [p.inspection.checks for p in logs.mlir_passes(lines, True)] == [{"mlir": ""}, {}]
    assert [p.inspection.checks for p in logs.mlir_passes(lines, True, "SomePass")] == [{}, {}]


PIECES = st.sampled_from([*(line for _, line in GRAPPLER), *HLO, *OTHERS])
STARTS = st.sampled_from(
    ["", OLD.format(1, "E"), NEW.format(1, "I"), "9999-99-99 99:99:99.000000: I a] "]
)


@given(st.lists(st.tuples(STARTS, PIECES, st.integers(0, 90), st.text(max_size=4))))
def test_no_log_however_garbled_stops_a_reader(lines):
    parsed = parse_lines("\n".join(start + piece[:cut] + rest for start, piece, cut, rest in lines))
    found = [*logs.mlir_passes(parsed), *logs.hlo_passes(parsed), *transformers_in(parsed, False)]
    found += [step for graph in logs.grappler_graphs(parsed) for step in graph.steps]
    assert all(each.name for each in found)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("'tfl.add' op operands don't have broadcast-compatible shapes", "ill-typed"),
        ("error: 'linalg.matmul' op inferred shape does not match", "ill-typed"),
        ("'tf.Odd' op is neither a custom op nor a flex op", "error"),
        ("'tosa.conv2d' op unsupported element type", "unsupported"),
    ],
)
def test_an_mlir_verifiers_error_is_ill_typed(text, outcome):
    assert Adapter.explain(Adapter, RuntimeError(text)).outcome == outcome

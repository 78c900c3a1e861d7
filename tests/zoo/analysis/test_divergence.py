from zoowatch.zoo.analysis.ir.divergence import first_difference, side_by_side
from zoowatch.zoo.records.results import PassRun


def runs(*entries):
    return [
        PassRun(seq, None, depth, name, "codegen", 0.0, mark and 1.0, fingerprint=mark)
        for seq, (depth, name, mark) in enumerate(entries)
    ]


def test_the_innermost_pass_differs_first_across_namespaces_and_new_passes():
    old = runs((0, "load", "a"), (0, "sequential", "z"), (1, "x.Fold", "b"), (1, "x.Fuse", "z"))
    new = runs(
        (0, "load", "a"),
        (0, "sequential", "y"),
        (1, "New", "a"),
        (1, "y.Fold", "b"),
        (1, "y.Fuse", "y"),
    )
    assert [run.name for run in first_difference(old, new)] == ["x.Fuse", "y.Fuse"]
    assert first_difference(old, old) is None
    assert side_by_side(old, new)[2] == (None, new[2])


def test_a_pass_that_ends_on_one_build_only_is_a_difference():
    old, new = runs((0, "load", "a"), (0, "Fold", "b")), runs((0, "load", "a"), (0, "Fold", None))
    assert first_difference(old, new) == (old[1], new[1])


def test_long_lists_are_matched_inside_the_passes_that_hold_them():
    def phases(*extra):
        inner = [(1, name, "a") for name in ("Canonicalize", "CSE") * 600]
        return [(0, "first", "a"), *inner, *extra, (0, "second", "b"), *inner]

    old, new = runs(*phases()), runs(*phases((1, "New", "a"), (1, "CSE", "a")))
    rows = side_by_side(old, new)
    assert [(ours, theirs.name) for ours, theirs in rows if not ours] == [
        (None, "New"),
        (None, "CSE"),
    ]
    assert [row[0] for row in rows if row[0]] == old and [row[1] for row in rows] == new
    assert first_difference(old, new) is None
    new[-1] = new[-1]._replace(fingerprint="c")
    assert first_difference(old, new) == (old[-1], new[-1])

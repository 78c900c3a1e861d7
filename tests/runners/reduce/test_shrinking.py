"""Whatever is cut, the model stays valid, computes the real values, and keeps its failure."""

import numpy as np
import onnx
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import all_values, run
from zoowatch.runners.reduce.onnx_parts import Parts
from zoowatch.runners.reduce.shrinking import Shrinker
from zoowatch.zoo.suites.graph import Graph


def shrunk(start, holds, items_of, with_items, width, has_time=lambda: True):
    reported = []
    shrinker = Shrinker(
        start, lambda states: next(filter(holds, states), None), width, has_time, reported.append
    )
    shrinker.shrink_items(items_of, with_items)
    assert all(map(holds, reported))
    assert shrinker.best == [start, *reported][-1]
    return shrinker


@given(st.sets(st.integers(0, 99), min_size=1, max_size=6), st.integers(1, 8))
def test_exactly_what_is_needed_is_left(needed, width):
    done = shrunk(tuple(range(100)), needed.issubset, list, lambda _, kept: tuple(kept), width)
    assert (set(done.best), done.finished) == (needed, True)


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(0, 40))
def test_any_predicate_ends_minimal_or_says_that_time_ran_out(seed, width, waves):
    start, clock = tuple(range(20)), iter(range(10**6))

    def holds(state):
        return state == start or hash((seed, *state)) % 3 == 0

    done = shrunk(
        start, holds, list, lambda _, kept: tuple(kept), width, lambda: next(clock) < waves
    )
    fewer = [done.best[:i] + done.best[i + 1 :] for i in range(len(done.best))]
    assert not (done.finished and any(map(holds, fewer)))


@st.composite
def networks(draw):
    g = Graph("net")
    values = [g.input("x", [4, 6]), g.input("y", [4, 6])]
    for index in range(draw(st.integers(1, 12))):
        one, other = draw(st.sampled_from(values)), draw(st.sampled_from(values))
        match draw(st.integers(0, 6)):
            case 0:
                made = g.op("Tanh", one)
            case 1:
                made = g.op("Sub", one, other)
            case 2:
                made = g.dense(one, 6, 6)
            case 3:
                made = g.op("Concat", *g.many("Split", 2, one, axis=1)[::-1], axis=1)
            case 4:
                made = g.op("Reshape", g.op("Flatten", one, axis=0), g.op("Shape", other))
            case 5:
                made = g.op("Add", one, g.op("Neg", g.weights(6)))
            case _:
                bodies = {side: Graph(f"{side}{index}") for side in ("then", "else")}
                branches = {
                    f"{side}_branch": body.branch(body.op("Abs", outer), [4, 6])
                    for (side, body), outer in zip(bodies.items(), (one, other), strict=True)
                }
                made = g.op("If", g.constant(True, "bool"), **branches)
        values.append(made)
    return g.model(list(dict.fromkeys([values[-1], draw(st.sampled_from(values[2:]))])))


@settings(max_examples=40)
@given(networks(), st.data())
def test_every_cut_is_valid_and_computes_what_the_whole_did(model, data):
    values = all_values(model, {n: Graph(n).draw(4, 6).astype("float32") for n in "xy"})
    parts = Parts(model, values)
    guilty = data.draw(st.sampled_from([n for n in model.graph.node if n.op_type != "Neg"])).name

    def holds(part):
        piece = parts.piece(part)
        onnx.checker.check_model(piece.model, full_check=True)
        for name, value in run(piece.model, piece.inputs).items():
            np.testing.assert_allclose(value, values[name], atol=1e-5)
        return guilty in [node.name for node in piece.model.graph.node]

    best = shrunk(parts.whole(), holds, lambda part: part.nodes, parts.with_nodes, 2).best
    assert [node.name for node in parts.piece(best).model.graph.node] == [guilty]
    assert all(map(holds, parts.with_fewer_ends(best)))

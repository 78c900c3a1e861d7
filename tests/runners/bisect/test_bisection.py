import random
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.simulation import Graph, SimulatedTester, planted
from zoowatch.runners.bisect.bisection import Bisection
from zoowatch.zoo.analysis.verdicts.changes import Seen
from zoowatch.zoo.records.searches import Status


@st.composite
def histories(draw):
    """Any graph with one root, with merges of merges and octopuses; and two ends in it."""
    graph = Graph()
    graph.add([], True)
    for _ in range(draw(st.integers(1, 40))):
        names = list(graph.links)
        first = names[-draw(st.integers(1, min(3, len(names))))]
        others = (
            draw(st.lists(st.sampled_from(names), max_size=2, unique=True))
            if draw(st.booleans())
            else []
        )
        graph.add(
            [first, *(o for o in others if o not in graph.ancestors[first])], draw(st.booleans())
        )
    *older, bad = graph.links
    return graph, draw(st.sampled_from(older)), bad


def bisect(graph, tester, questions, good=None, bad=None):
    names = list(graph.links)
    return Bisection(graph, tester).run(
        dict.fromkeys(questions, (good or names[0], bad or names[-1]))
    )


@settings(max_examples=500)
@given(histories(), st.data(), st.integers(1, 4))
def test_the_candidates_always_hold_the_true_culprit(history, data, width):
    graph, good, bad = history
    suspects = graph.between(good, bad)
    culprits = data.draw(st.sets(st.sampled_from(suspects), min_size=1, max_size=4))
    masked = data.draw(st.sets(st.sampled_from(list(graph.links)))) - {good, bad}
    tester = SimulatedTester(graph, planted(graph, masked), width)
    if data.draw(st.booleans()):  # With guesses and suspects that mean nothing.
        chance = data.draw(st.randoms(use_true_random=True))
        tester.guess = lambda *_: chance.choice([Seen.BEFORE, Seen.AFTER, Seen.MASKED])
        tester.suspicion = lambda _, commits: {chance.choice(commits): chance.random()}
    for culprit, verdict in bisect(graph, tester, sorted(culprits), good, bad).items():
        if verdict.status == Status.INCONCLUSIVE:  # As the good side may have mended an old fault.
            assert good not in graph.ancestors[bad] and graph.path(good, bad)[0] in masked
            assert not verdict.candidates
            continue
        assert verdict.status in (Status.FOUND, Status.HIDDEN)
        assert culprit in verdict.candidates
        if verdict.status == Status.FOUND:  # Only with its parent seen to be good.
            assert verdict.candidates == (culprit,)
            assert tester.seen(culprit)[graph.parents(culprit)[0]] is Seen.BEFORE
        if not masked:
            assert verdict.candidates == (culprit,)


@given(st.lists(st.booleans(), min_size=2, max_size=60), st.data())
def test_on_a_line_the_candidates_are_no_more_than_what_is_hidden(natives, data):
    graph = Graph.line(natives)
    names = list(graph.links)
    masked = data.draw(st.sets(st.sampled_from(names[1:-1]), max_size=7))
    first = last = data.draw(st.integers(1, len(natives)))
    culprit = names[first]
    while names[first - 1] in masked:
        first -= 1
    while names[last] in masked:
        last += 1
    verdict = bisect(graph, SimulatedTester(graph, planted(graph, masked)), [culprit])[culprit]
    assert list(verdict.candidates) == names[first : last + 1]


def test_a_fix_is_found_where_two_branches_were_merged_in_both_directions():
    graph = Graph()
    root = graph.add([], True)
    fault = graph.add([root], True)
    failing = graph.add([graph.add([root], True), fault], True)
    fix = graph.add([failing], True)
    head = graph.add([graph.add([fault], True), fix], True)

    def answer(_, commit):
        fails = fault in graph.ancestors[commit] and fix not in graph.ancestors[commit]
        return Seen.BEFORE if fails else Seen.AFTER

    (verdict,) = bisect(graph, SimulatedTester(graph, answer), ["fix"], failing, head).values()
    assert (verdict.status, verdict.candidates) == (Status.FOUND, (fix,))


def test_ends_that_do_not_differ_give_no_culprit_and_no_search():
    graph = Graph.line([True] * 9)
    tester = SimulatedTester(graph, lambda *_: Seen.AFTER)
    verdict = bisect(graph, tester, ["q"])["q"]
    assert (verdict.status, verdict.candidates, len(tester.rounds)) == (Status.INCONCLUSIVE, (), 1)


def test_a_long_masked_stretch_is_not_built_commit_by_commit():
    graph = Graph.line([True] * 400)
    masked = {f"c{i}" for i in range(100, 300)}
    tester = SimulatedTester(graph, planted(graph, masked))
    assert len(bisect(graph, tester, ["c200"])["c200"].candidates) == 201
    assert len(tester.built) < 25


def test_a_fault_among_commits_that_share_an_ends_build_costs_no_build():
    graph = Graph.line([False] * 10 + [True] * 50)
    tester = SimulatedTester(graph, planted(graph))
    assert bisect(graph, tester, ["c4"])["c4"].candidates == ("c4",)
    assert len(tester.built) == 2


def mixed_line():
    """Every other commit touches native code: the odd ones."""
    graph = Graph.line([number % 2 for number in range(1, 257)])
    return graph, SimulatedTester(graph, planted(graph))


def builds_to_find(culprit, graph, tester):
    assert bisect(graph, tester, [culprit])[culprit].candidates == (culprit,)
    return len(tester.built) - 2


@pytest.mark.parametrize("works_over", ["c0", "c255"])
@pytest.mark.parametrize("culprit", ["c2", "c78", "c254"])
def test_a_guess_goes_straight_to_a_culprit_in_python(culprit, works_over):
    graph, tester = mixed_line()
    tester.guess = lambda q, c, over: tester.answer(q, c) if over == works_over else Seen.MASKED
    assert builds_to_find(culprit, graph, tester) == 1


def test_guesses_that_work_only_near_their_build_begin_to_help_as_the_range_narrows():
    graph, tester = mixed_line()

    def guess(question, commit, over):
        is_near = abs(int(commit[1:]) - int(over[1:])) <= 20
        return tester.answer(question, commit) if is_near else Seen.MASKED

    tester.guess = guess
    assert builds_to_find("c78", graph, tester) <= 3 < builds_to_find("c78", *mixed_line())


def test_a_native_culprit_takes_two_guesses_and_no_more_builds():
    (graph, tester), guesses = mixed_line(), []
    tester.guess = lambda q, commit, over: guesses.append(commit) or tester.answer(q, over)
    assert builds_to_find("c77", graph, tester) <= builds_to_find("c77", *mixed_line())
    assert guesses == ["c255", "c0"]


@pytest.mark.parametrize("chance", [1.1, 0.4])
def test_a_lone_suspect_is_built_first_and_then_its_parent(chance):
    graph, tester = mixed_line()
    tester.suspicion = lambda *_: {"c201": chance}
    assert builds_to_find("c201", graph, tester) == 2


@pytest.mark.parametrize("hint", ["guess", "suspicion"])
def test_misleading_hints_cost_at_most_two_builds(hint):
    lost = []
    for culprit in range(10, 256, 19):
        graph, tester = mixed_line()
        wrong = {
            "guess": lambda _, commit, over, tester=tester: tester.answer("c3", commit),
            "suspicion": lambda *_: {"c3": 1.0, "c5": 0.5, "c255": 0.5},
        }
        setattr(tester, hint, wrong[hint])
        plain = builds_to_find(f"c{culprit}", *mixed_line())
        lost.append(builds_to_find(f"c{culprit}", graph, tester) - plain)
    assert 0 < statistics.mean(lost) <= 2


def test_free_nodes_shorten_the_search():
    graph, rounds = Graph.line([True] * 255), []
    for width in (1, 3):
        tester = SimulatedTester(graph, planted(graph), width)
        bisect(graph, tester, ["c77"])
        rounds.append(sum(purpose == "search" for purpose, _ in tester.rounds))
    assert rounds == [8, 4]


def test_a_failure_that_comes_by_chance_is_flaky_and_names_no_one():
    graph, chance = Graph.line([True] * 30), random.Random(0)

    def by_chance(question, commit):
        return Seen.AFTER if commit != "c0" and chance.random() < 0.5 else Seen.BEFORE

    verdicts = bisect(graph, SimulatedTester(graph, by_chance), range(200)).values()
    assert sum(verdict.status == Status.FLAKY for verdict in verdicts) > 80
    # c1 is where the chance began; any other culprit would be a wrong one.
    assert sum(verdict.candidates not in ((), ("c1",)) for verdict in verdicts) <= 1


def test_a_fault_that_came_went_and_came_again_is_blamed_on_its_return_once_that_is_known():
    graph = Graph.line([True] * 20)
    tester = SimulatedTester(
        graph, lambda _, c: Seen.AFTER if int(c[1:]) in {3, 4, *range(15, 21)} else Seen.BEFORE
    )
    tester.test({"c3": ["q"], "c9": ["q"]}, "known")
    assert bisect(graph, tester, ["q"])["q"].candidates == ("c15",)


def test_two_branches_that_are_each_fine_blame_their_merge():
    graph = Graph()
    root = graph.add([], True)
    merge = graph.add([graph.add([root], True), graph.add([root], True)], True)
    assert bisect(graph, SimulatedTester(graph, planted(graph)), [merge])[merge].candidates == (
        merge,
    )


def test_a_fix_that_only_the_good_ends_branch_has_is_no_culprit():
    graph = Graph()
    root = graph.add([], True)
    good, bad = graph.add([root], True), graph.add([root], True)
    tester = SimulatedTester(graph, lambda _, commit: Seen.BEFORE if commit == good else Seen.AFTER)
    assert bisect(graph, tester, ["q"], good, bad)["q"].status == Status.INCONCLUSIVE

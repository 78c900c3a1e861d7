"""The stream's rules, on a made-up Ray whose nodes and clock the test controls."""

import pickle
import threading
from collections import Counter
from contextlib import nullcontext
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import models
from zoowatch.runners.cluster import waiting
from zoowatch.runners.cluster.batches import Call, Foreign, Started, in_groups, run_batch
from zoowatch.runners.cluster.demands import NODE_LABEL, Demand, Node
from zoowatch.runners.cluster.stream import MOST_TRIES, Task, TaskStream
from zoowatch.runners.sweep.references import case_request
from zoowatch.zoo.models.model import Source, identify
from zoowatch.zoo.support.errors import Transient, Untestable

WAIT = 600


class MadeUpRay:
    """A poll takes a second, in which each running batch sends one item."""

    def __init__(self, **cpus):
        self.now, self.asked, self.running = 0.0, [], {}
        self.alive = [node(name, CPU=count) for name, count in cpus.items()]
        self.held = Counter()  # CPUs that others use, by node
        self.foreign, self.events = set(), {}
        self.loses = lambda: False

    def monotonic(self):
        return self.now

    def nodes(self):
        return self.alive

    def start(self, calls, delivered, asked):
        self.asked.append(asked)
        return len(self.asked), asked, run_batch(calls, {}, None)

    def cancel(self, handle):
        self.running.pop(handle, None)

    def poll(self, handles):
        self.now += 1
        assert self.now < 100_000, "it waits for ever"
        self.events.pop(self.now, lambda: None)()
        self.running = {h: where for h, where in self.running.items() if h in handles}
        for handle in handles:
            if handle in self.running:
                if self.loses():
                    yield handle, Transient("Ray lost the worker")
                else:
                    yield (
                        handle,
                        [Foreign() if self.running[handle] in self.foreign else next(handle[2])],
                    )
            elif free := [each.id for each in self.alive if handle[1].fits(self._free(each))]:
                self.running[handle] = free[0]
                yield handle, [Started(free[0])]

    def _free(self, whole):
        ours = [dict(h[1].resources)["CPU"] for h, at in self.running.items() if at == whole.id]
        left = whole.resources["CPU"] - sum(ours) - self.held[whole.id]
        return whole._replace(resources={**whole.resources, "CPU": left})


def node(name, labels=None, **resources):
    return Node(name, resources, {NODE_LABEL: name, **(labels or {})})


def run(ray, *tasks, labels=None, is_batched=False):
    """Each task is a function and a demand. Returns how each ended, and what was said."""
    ends, said = [[] for _ in tasks], []
    stream = TaskStream(lambda: nullcontext(ray), WAIT, labels or {}, said.append)
    for (function, demand), own in zip(tasks, ends, strict=True):
        stream.submit(Task(partial(Call, function, ()), own.append, demand, is_batched=is_batched))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(waiting, "time", ray)
        stream.finish()
    assert all(len(own) == 1 for own in ends)
    return [done for (done,) in ends], said


def quick():
    yield "done"


def test_a_cluster_with_no_worker_is_asked_for_several_and_gets_the_work():
    ray = MadeUpRay(head=0)
    ray.events[WAIT - 1] = lambda: ray.alive.append(node("late", CPU=1))
    ray.events[5] = lambda: asked_early.extend(ray.asked)
    asked_early = []
    ends, said = run(ray, *[(quick, Demand())] * 100)
    assert {(done.node, done.error) for done in ends} == {("late", None)}
    assert 8 <= len(asked_early) < 100
    assert said == ["Waiting up to 600 s for a node with: CPU 1."]


def test_tasks_that_no_node_can_take_are_refused_together_and_hold_up_no_other():
    ray, gpu = MadeUpRay(one=1), Demand.of({"CPU": 1, "GPU": 1})
    *refused, plain = run(ray, *[(quick, gpu)] * 50, (quick, Demand()))[0]
    assert all("GPU 1 (at most 0)" in done.error.message for done in refused)
    assert plain.items == ["done"] and ray.now < WAIT + 10


def test_a_cluster_that_others_fill_is_given_up_but_our_own_long_work_is_waited_for():
    ray = MadeUpRay(one=2)
    ray.held["one"] = 1.5
    (done,), _ = run(ray, (quick, Demand()))
    assert "Others may be using that node" in done.error.message

    ends, said = run(MadeUpRay(one=1), (lambda: range(3 * WAIT), Demand()), (quick, Demand()))
    assert [done.error for done in ends] == [None, None] and not said


@pytest.mark.parametrize(("held", "cpus"), [(0, 8), (0.1, 7), (5, 1)])
def test_a_task_that_wants_a_whole_node_takes_what_others_leave(held, cpus):
    ray = MadeUpRay(one=8)
    ray.held["one"] = held
    (done,), _ = run(ray, (quick, Demand(whole_node=True)))
    assert done.items == ["done"] and dict(ray.asked[-1].resources) == {"CPU": cpus}


def test_a_preferred_node_is_used_until_it_is_gone():
    ray, wish = MadeUpRay(one=2, two=2), Demand(whole_node=True, prefers="two")
    assert run(ray, (quick, wish))[0][0].node == "two"
    ray.held["two"] = 2
    ray.events[ray.now + 2] = ray.alive.pop
    assert run(ray, (quick, wish))[0][0].node == "one"


def test_labels_and_the_platform_choose_the_node():
    ray = MadeUpRay(plain=1)
    ray.alive += [node(name, {"pool": name[0]}, CPU=1) for name in ("arm", "a", "b")]
    ray.foreign = {"arm"}
    own = Demand.of({"CPU": 1}, {"pool": "!in(a,b)"})
    ends, _ = run(ray, *[(quick, Demand())] * 9, (quick, own), labels={"pool": "a"})
    assert [done.node for done in ends] == ["a"] * 9 + ["plain"]


def test_tasks_for_one_board_run_one_at_a_time():
    under_way = []

    def use_board():
        under_way.append(1)
        yield from [len(under_way)] * 3
        under_way.pop()

    demands = [Demand((("CPU", n),), exclusive="board") for n in (1, 2)] * 3
    ends, _ = run(MadeUpRay(one=8), *((use_board, each) for each in demands))
    assert {item for done in ends for item in done.items} == {1}


@pytest.mark.parametrize(
    ("error", "tries", "words"),
    [
        (Transient("killed"), MOST_TRIES, "killed"),
        (Untestable("no such package"), 1, "no such package"),
        (KeyError("ours"), 1, "a bug in zoowatch, and no fault of the compiler: KeyError: 'ours'"),
    ],
)
def test_only_what_may_pass_is_tried_again_and_our_own_bug_is_called_one(error, tries, words):
    ray = MadeUpRay(one=1, two=1)

    def fail():
        raise error

    (done,), _ = run(ray, (fail, Demand()))
    assert len(ray.asked) == tries and words in done.error.message
    assert tries == 1 or dict(ray.asked[1].labels) == {NODE_LABEL: "!in(one)"}


def test_a_task_that_always_fails_is_told_by_its_first_try():
    causes = iter(["it ended in a run", "it is gone", "it is gone"])

    def fail():
        yield (cause := next(causes))
        raise Transient(cause)

    (done,), _ = run(MadeUpRay(one=1), (fail, Demand()))
    assert done.items == [done.error.message] == ["it ended in a run"]


@settings(max_examples=10)
@given(st.integers(40, 200), st.randoms(use_true_random=True))
def test_each_task_ends_once_with_its_own_items_whatever_workers_are_lost(count, chance):
    ray = MadeUpRay(one=2)
    ray.loses = lambda: chance.random() < 0.1
    tasks = [(partial(list, (n, n)), Demand()) for n in range(count)]
    for number, done in enumerate(run(ray, *tasks, is_batched=True)[0]):
        assert done.items == ([] if done.error else [number, number])


def test_closing_cancels_what_runs_and_nothing_connects_again():
    rays = [ray := MadeUpRay(one=1)]
    stream = TaskStream(lambda: nullcontext(rays.pop()), WAIT, {}, print)
    for _ in range(20):
        stream.submit(Task(partial(Call, quick, ()), pytest.fail))
    next(paused := stream.steps())
    assert ray.running
    stream.close()
    assert not ray.running
    paused.close()
    stream.finish()


def test_a_finished_item_is_sent_while_the_next_is_still_under_way():
    sent = threading.Event()

    def items():
        yield from "ab"
        assert sent.wait(60)
        yield "c"

    groups = in_groups(items())
    first = next(groups)
    first += next(groups) if first == ["a"] else []
    sent.set()
    assert (first, list(groups)) == (["a", "b"], [["c"]])


def test_a_model_that_was_edited_meanwhile_is_not_sent_under_its_old_name(tmp_path):
    path = models.save(tmp_path / "net.onnx")
    _, (own, _) = case_request(identify(Source("net", path)))
    path.touch()
    assert list(own.pack()) and pickle.loads(pickle.dumps(own)) == own
    models.save(path, name="another")
    with pytest.raises(Untestable, match="changed while the run"):
        list(own.pack())

"""The statistics, on seeded noise like that measured here: 10% in a sweep, 1% in a duel."""

import math
import random
from dataclasses import replace

import pytest

from zoowatch.zoo.analysis.latency.screening import screen, sweep_values
from zoowatch.zoo.analysis.latency.steps import levels_of
from zoowatch.zoo.analysis.latency.trial import Trial
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN, Sample

JOBS = [f"job{index}" for index in range(100)]


class World:
    """`extra` gives the ms that a job's pass Fold gains on the new build."""

    def __init__(self, seed, extra=lambda job: 0, run=lambda job: 1, same_code=False, noise=0.01):
        self.chance, self.extra, self.run = random.Random(seed), extra, run
        self.same_code, self.noise, self.measured = same_code, noise, 0

    def sample(self, job, new, noise):
        pace = math.exp(self.chance.gauss(0, noise))
        passes = {name: 10 * pace * math.exp(self.chance.gauss(0, noise)) for name in "abcdefg"}
        passes["Fold"] = (10 + new * self.extra(job)) * pace
        run = (self.run(job) if new else 1) * math.exp(self.chance.gauss(0, noise))
        values = {COMPILE: sum(passes.values()) + 120 * pace, RUN: run, MEMORY: 200}
        return Sample(values, passes, "here", f"{job}{new and not self.same_code}")

    def pair(self, job, noise):
        return self.sample(job, False, noise), self.sample(job, True, noise)

    def measure(self, wanted):
        self.measured += sum(rounds for rounds, _ in wanted.values())
        return {
            job: [self.pair(job, self.noise) for _ in range(n)] for job, (n, _) in wanted.items()
        }

    def confirmed(self, has_time=lambda: True):
        screening = screen({job: self.pair(job, 0.1) for job in JOBS}, 0.05)
        decisions = Trial(screening, 0.05, self.measure, has_time).decide(screening.suspects, set())
        return [each for each in decisions if each.status in ("slower", "faster")]


@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_a_build_is_never_slower_than_itself(noise):
    assert not [each for seed in range(15) for each in World(seed, noise=noise).confirmed()]


def test_a_tenth_more_in_one_model_is_found_with_its_pass_and_its_interval():
    covered = 0
    for seed in range(10):
        decisions = World(seed, extra=lambda job: 20 * (job == "job7")).confirmed()
        (found,) = [each for each in decisions if not each.suspect.pass_name]
        assert (found.suspect.subject, found.passes[0]["name"]) == ("job7", "Fold")
        covered += abs(found.estimate.mean - math.log(1.1)) < found.estimate.reach(0.975)
    assert covered >= 8


def test_a_total_swollen_by_a_busy_machine_hides_no_pass():
    """As measured: a compile of 60 ms in a duel took 116 and 80 ms in two sweeps."""
    world = World(0)
    pairs = {job: world.pair(job, 0.1) for job in JOBS}
    others = dict.fromkeys("abcdefg", 2.0)
    pairs["job7"] = (
        Sample({COMPILE: 116}, others | {"Fold": 0.3}, "here", "old"),
        Sample({COMPILE: 80}, dict.fromkeys(others, 1.4) | {"Fold": 4.0}, "here", "new"),
    )
    assert (COMPILE, "job7") in [(each.kind, each.subject) for each in screen(pairs, 0.05).suspects]


@pytest.mark.parametrize(
    ("cpu", "wall", "shown"),
    [(66, 780, (80, 780)), (140, 170, (70, 140))],
    ids=["it waits", "it works"],
)
def test_a_suspects_sizes_are_on_the_clock_that_raised_it(cpu, wall, shown):
    old = Sample({COMPILE: 70}, {}, "here", compile_wall=80)
    pairs = {"job": (old, Sample({COMPILE: cpu}, {}, "here", compile_wall=wall))}
    (suspect,) = screen(pairs, 0.05).suspects
    assert sweep_values(suspect, pairs) == pytest.approx(shown)
    assert suspect.ratio == pytest.approx(shown[1] / shown[0])


def test_the_sizes_of_a_pass_allow_for_the_machines_pace_as_its_ratio_does():
    others = dict.fromkeys("abcdefg", 10.0)
    old = Sample({COMPILE: 80}, others | {"Fold": 10}, "here")
    new = Sample({COMPILE: 200}, dict.fromkeys(others, 20.0) | {"Fold": 60}, "here")
    pairs = {"job": (old, new)}
    (fold,) = (each for each in screen(pairs, 0.05).suspects if each.pass_name)
    assert (fold.ratio, *sweep_values(fold, pairs)) == pytest.approx((3, 10, 30))


def test_a_broad_slowdown_is_decided_on_a_few_models():
    world = World(0, extra=lambda job: 1000 if job == "job7" else 60)
    broad, *worst = world.confirmed()
    assert broad.suspect.is_broad and len(broad.suspect.affected) > 70
    assert broad.passes[0]["name"] == "Fold" and 1.25 < math.exp(broad.estimate.mean) < 1.35
    assert "job7" in [each.suspect.subject for each in worst]
    assert len(worst) <= 3 and world.measured < 150


def test_a_pass_can_be_slower_where_no_total_is():
    (found,) = World(0, extra=lambda job: 7).confirmed()
    assert found.suspect.pass_name == "Fold"


@pytest.mark.parametrize("same_code", [False, True])
def test_identical_code_cannot_run_slower(same_code):
    found = World(0, run=lambda job: 3 if job == "job7" else 1, same_code=same_code).confirmed()
    assert [(each.suspect.kind, each.suspect.subject) for each in found] == [(RUN, "job7")] * (
        not same_code
    )


def test_nothing_is_confirmed_without_time_or_suspected_across_hardware():
    world = World(0, extra=lambda job: 500)
    assert not world.confirmed(has_time=lambda: False)
    pairs = {job: world.pair(job, 0.1) for job in JOBS}
    elsewhere = screen({j: (a, replace(b, hardware="there")) for j, (a, b) in pairs.items()}, 0.05)
    assert elsewhere.other_hardware == 100 and {each.ratio for each in elsewhere.suspects} == {1}


def test_steps_are_found_where_they_are_and_spikes_are_none():
    for seed in range(20):
        chance = random.Random(seed)
        flat = [100 * math.exp(chance.gauss(0, 0.05)) for _ in range(200)]
        flat[50] *= 4
        assert len(levels_of(flat)) == 1
        levels = levels_of([v * (1.3 if 80 <= i < 140 else 1) for i, v in enumerate(flat)])
        assert [level.first for level in levels] == pytest.approx([0, 80, 140], abs=2)
        assert levels[1].low < 130 < levels[1].high


def test_a_slowdown_near_the_threshold_is_unsure_and_not_the_same():
    """A true 6% under 5% noise. Over all the looks, the interval may miss one time in ten."""
    statuses = []
    for seed in range(100):
        world = World(seed, extra=lambda job: 12, noise=0.05 / math.sqrt(2))
        screening = screen({"job": world.pair("job", 0.001)}, 0.05)
        suspects = [each for each in screening.suspects if each.key == (COMPILE, "job", None)]
        for decision in Trial(screening, 0.05, world.measure, lambda: True).decide(suspects, set()):
            statuses.append(decision.status)
            upper = decision.estimate.mean + decision.estimate.reach(0.975)
            assert decision.status != "same" or upper < math.log(1.05)
    assert statuses.count("same") < 10 < statuses.count("unsure")


def memory_decisions(peak, loaded):
    """Both give a job's MiB on the new build. On the old, job7 takes 1,000 and the rest 200."""

    def pair(job):
        before = 1000 if job == "job7" else 200
        old = Sample({COMPILE: 100, MEMORY: before}, {}, "here", loaded=150)
        return old, Sample({COMPILE: 100, MEMORY: peak(job, before)}, {}, "here", loaded=loaded)

    def measure(wanted):
        return {job: [pair(job)] * rounds for job, (rounds, _) in wanted.items()}

    screening = screen({job: pair(job) for job in JOBS}, 0.05)
    decisions = Trial(screening, 0.05, measure, lambda: True).decide(screening.suspects, set())
    return [
        (each.suspect.subject.split()[0], each.status, [share["ms"] for share in each.passes])
        for each in decisions
        if each.suspect.kind == MEMORY
    ]


def test_a_larger_compiler_is_no_memory_regression_and_hides_none():
    assert memory_decisions(lambda job, was: was + 60, 210) == [("zoo", "same", [60])]
    assert memory_decisions(lambda job, was: was + 60, 150) == [("zoo", "slower", [])]
    assert memory_decisions(lambda job, was: was + 160, 210) == [("zoo", "slower", [60])]
    assert memory_decisions(lambda job, was: was, 210) == [("zoo", "same", [])]
    # Its ratio, 1.2, is below the 1.3 of all the others.
    found = memory_decisions(lambda job, was: was + (200 if job == "job7" else 60), 210)
    assert found == [("zoo", "same", [60]), ("job7", "slower", [60])]

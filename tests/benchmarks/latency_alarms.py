"""False and true alarms on 100 models, beside a fixed threshold and asv's rule.

Every build is the same TVM release. A pass of ours burns CPU where a build's environment says so.
"""

import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from functools import partial
from itertools import product
from pathlib import Path

from scipy.stats import mannwhitneyu

from tests.support import models
from zoowatch.runners.latency import confirm
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.analysis.latency.slowdowns import slight
from zoowatch.zoo.config import CompilerSettings, Config, PipelineSettings
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.records.timings import COMPILE, RUN
from zoowatch.zoo.store import latency

RELEASE, SAME, PLANTED = "0.27.0.post1", 20, 10
OPERATORS = ["Relu", "Tanh", "Sigmoid", "Exp", "Abs", "Neg", "Sqrt", "Floor", "Ceil", "Sin"]
# Every model ends with these, so that on a fast machine too a tenth is above the floor of 2 ms.
TAIL = ["Cos", "Erf", "Atan", "Softsign"]
VICTIM, TRIAL_LOOPS = "m37", 300_000
BURNER = """
import os, tvm

def burn(loops):
    table = {}
    for i in range(loops):
        table[i % 999] = str(i)

def make():
    @tvm.transform.module_pass(opt_level=0, name="Burn")
    def run(module, _):
        if str(module["main"].params[0]).startswith(os.environ.get("VICTIM", "none")):
            burn(int(os.environ["LOOPS"]))
        return module
    return run
"""


class Quiet:
    def say(self, text):
        pass

    def progress(self, title, total):
        return nullcontext(lambda: None)


def fixed_threshold(old, new):
    return statistics.median(new) > 1.05 * statistics.median(old)


def asv_rule(old, new):
    is_large = statistics.median(new) > 1.1 * statistics.median(old)
    return is_large and mannwhitneyu(old, new).pvalue < 0.002


def chain(name, operators, graph):
    value = graph.input(name, [64, 64])
    for operator in operators:
        value = graph.op(operator, value)
    return [value]


class Bench:
    def __init__(self, folder):
        for index, (first, second) in enumerate(product(OPERATORS, repeat=2)):
            name = f"m{index:02}"
            models.save(folder / f"zoo/{name}.onnx", partial(chain, name, [first, second, *TAIL]))
        (folder / "burner.py").write_text(BURNER)
        burner = PipelineSettings(passes=[f"{folder}/burner.py:make"])
        self.workspace = Workspace(
            Config(pipelines={"burn": burner}), folder / "store.duckdb", Quiet()
        )
        self.wanted = JobSelection([str(folder / "zoo")], ["burn"])
        self.paired = defaultdict(list)
        measure = confirm.PairedTimer.measure

        def remembering(timer, wanted):
            rounds = measure(timer, wanted)
            for pairing, more in rounds.items():
                self.paired[pairing] += more
            return rounds

        confirm.PairedTimer.measure = remembering

    def sweep(self, sweeper, **env):
        name = f"b{len(self.workspace.config.compilers)}"
        self.workspace.config.compilers[name] = CompilerSettings(
            runner="tvm", env={"B": name, **env}
        )
        plan = self.workspace.plan(
            self.wanted, self.workspace.catalog.expand([f"{name}@{RELEASE}"])
        )
        sweeper.run(plan.jobs, plan.builds)
        self.names = {job.pairing: job.model.name for job in plan.jobs}
        return plan

    def alarms(self, sweeper, old, new):
        """By rule, the models that it calls slower; and the first samples."""
        self.paired.clear()
        builds, config, began = old.builds + new.builds, self.workspace.config, time.monotonic()
        confirm.confirm_among(sweeper, builds, new.jobs, config.latency)
        seconds, ends = time.monotonic() - began, [resolved.build for resolved in builds]
        comparison = compare(History(self.workspace.store, config=config), *ends)
        groups = comparison.regressions
        found = {"zoowatch": {model for group in groups for model in group.models}}
        # These models are so small that the slowdown of one alone is a note. That counts too.
        noted = slight(comparison.timings)
        for timing in noted:
            found["zoowatch"].update(self.names[pairing] for pairing in timing.affected)
        first = latency.first_samples(self.workspace.store, *ends)
        for rule in (fixed_threshold, asv_rule):
            found[rule.__name__] = {
                self.names[pairing]
                for pairing, pair in first.items()
                for kind in (COMPILE, RUN)
                for sides in [zip(pair, *self.paired[pairing], strict=True)]
                if rule(*([s.values[kind] for s in side if kind in s.values] for side in sides))
            }
        timings = [group.change.timing for group in groups] + noted
        self.ratios = [round(timing.ratio, 3) for timing in timings if not timing.pass_name]
        print(
            {rule: len(each) for rule, each in found.items()},
            self.ratios,
            f"{seconds:.0f} s",
            file=sys.stderr,
        )
        return (
            found,
            {self.names[pairing]: pair[1].values[COMPILE] for pairing, pair in first.items()},
            seconds,
        )


def loops_for_a_tenth(bench, sweeper, old, victim):
    """Scaled from a large slowdown, then from several near the aim: one alone can be half off."""
    loops = TRIAL_LOOPS
    for tries in (1, 5):
        sizes = []
        for _ in range(tries):
            bench.alarms(sweeper, old, bench.sweep(sweeper, VICTIM=victim, LOOPS=str(loops)))
            sizes += sorted(bench.ratios)[-1:]
        loops = round(loops * 0.1 / (statistics.median(sizes) - 1))
    return loops


def main(folder):
    bench, chance, sweeps = Bench(folder), random.Random(0), defaultdict(list)
    with bench.workspace.sweeping() as sweeper:
        plans, false, flagged, costs = [bench.sweep(sweeper)], Counter(), Counter(), []
        for _ in range(SAME):
            plans.append(bench.sweep(sweeper))
            found, times, seconds = bench.alarms(sweeper, *plans[-2:])
            false.update({rule: bool(each) for rule, each in found.items()})
            flagged.update({rule: len(each) for rule, each in found.items()})
            sweeps["same"].append(times)
            costs.append(seconds)
        print(f"of {SAME} comparisons with itself, those with an alarm: {dict(false)}")
        print(
            f"models flagged in all: {dict(flagged)}; "
            f"confirming took {statistics.median(costs):.0f} s each"
        )
        for title, victim in [("one model", VICTIM), ("every model", "m")]:
            loops = str(loops_for_a_tenth(bench, sweeper, plans[0], victim))
            hits, sizes = Counter(), []
            for old in plans[:PLANTED]:
                new = bench.sweep(sweeper, VICTIM=victim, LOOPS=loops)
                found, times, _ = bench.alarms(sweeper, old, new)
                hits.update(
                    {
                        rule: VICTIM in each if victim == VICTIM else len(each) > 50
                        for rule, each in found.items()
                    }
                )
                sweeps[title].append(times)
                sizes += bench.ratios
            print(f"of {PLANTED} slowdowns of a tenth in {title}, found: {dict(hits)}")
            print(f"their measured sizes: {sorted(sizes)}")

    def with_seven(title):
        drawn = chance.sample(sweeps["same"], 14)
        sides = drawn[:7], drawn[7:] if title == "same" else chance.sample(sweeps[title], 7)
        return {m for m in drawn[0] if asv_rule(*([each[m] for each in side] for side in sides))}

    print(
        "asv's rule on seven whole sweeps of each build:",
        f"{sum(bool(with_seven('same')) for _ in range(SAME))} of {SAME} false,",
        f"{sum(VICTIM in with_seven('one model') for _ in range(PLANTED))} of {PLANTED} in one,",
        f"{sum(len(with_seven('every model')) > 50 for _ in range(PLANTED))} of {PLANTED} in most",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

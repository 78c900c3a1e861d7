"""Plays seeded histories, and holds every verdict against the oracle.

`python -m tests.support.nights.play HISTORIES [FIRST_SEED]` uses all cores.
"""

import itertools
import os
import random
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.support.nights.commands import CONFIG, Commands
from tests.support.nights.compiler import (
    OPERATORS,
    PIPELINES,
    TARGETS,
    UNBUILDABLE,
    Repository,
    first_fault,
    hits,
    sites_of,
)
from tests.support.nights.oracle import Job, Oracle, fault_in, jobs_in

NIGHTS = 5
WIDE_CONFIG = f"{CONFIG}watch.pipelines = {list(PIPELINES)}\nwatch.targets = {list(TARGETS)}\n"


@dataclass
class Model:
    number: int
    name: str
    operator: str
    edits: int = 0

    @property
    def jobs(self):
        return [Job(self.number, site) for site in sites_of(self.operator)]


class History:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.repository = Repository()
        self.commands, self.oracle = Commands(folder, self.repository), Oracle(self.repository)
        self.numbers, self.log = itertools.count(1), []
        self.models, self.limits, self.kills = {}, {}, 0
        self.has_lost_a_job = False  # Its regression may then end without a fix.
        self.judged = {}  # by head: the jobs that had a verdict there
        (folder / "zoo").mkdir()
        self.operators = self.chance.sample(sorted(OPERATORS.keys() - {"Identity"}), 2)
        self.sites = [site for operator in self.operators for site in sites_of(operator)]
        for operator in ["Identity", *self.operators]:
            self.add_model(operator)
        old_faults = [self.new_fault(())] if self.chance.random() < 0.3 else []
        self.tips = self.repository.branches
        self.tips["main"] = self.tips["side"] = self.repository.add([], old_faults)

    def play(self):
        with self.commands.standing_in():
            for night in range(NIGHTS):
                for _ in range(self.chance.randint(0, 5) if night else 0):
                    self.pick(self.change_the_repository)()
                if night and self.chance.random() < 0.4:
                    self.pick(self.change_the_zoo)()
                self.play_round(self.pick(self.mishaps))
                if self.chance.random() < 0.3:
                    self.chance.choice([self.diff, self.gate])()
            self.finish()
        return self.oracle.counts

    def pick(self, weights):
        return self.chance.choices(list(weights), list(weights.values()))[0]

    def say(self, text):
        self.log.append(text)

    # The repository

    @property
    def change_the_repository(self):
        return {
            lambda: self.commit("main"): 10,
            lambda: self.commit("side"): 4,
            lambda: self.merge("main", "side"): 2,
            lambda: self.merge("side", "main"): 1,
            self.pull_and_push: 1.5,
            self.force_push: 2,
        }

    def new_fault(self, present):
        """Never one that a job has already, which no test could tell from the first.

        Many are twins of a fault that is there, for the other target or pipeline.
        """
        absent = []
        for operator in self.operators:
            for reach in [operator, *(f"{operator}/{each}" for each in PIPELINES + TARGETS)]:
                sites = [site for site in sites_of(operator) if site.is_within(reach)]
                for name in OPERATORS[operator]:
                    if not any(hits(present, site, name) for site in sites):
                        absent.append((reach, name))
        kinds = {(reach.partition("/")[0], name) for _, reach, name in present}
        twins = [
            (reach, name) for reach, name in absent if (reach.partition("/")[0], name) in kinds
        ]
        if twins and self.chance.random() < 0.6:
            return next(self.numbers), *self.chance.choice(twins)
        if UNBUILDABLE not in kinds and self.chance.random() < 0.08:
            return next(self.numbers), *UNBUILDABLE
        return next(self.numbers), *self.chance.choice(absent)

    def commit(self, branch):
        faults = sorted(self.repository.commits[self.tips[branch]].faults)
        broken = [each for each in faults if each[1:] == UNBUILDABLE]
        adds = [self.new_fault(faults)] if self.chance.random() < 0.45 else []
        reverts = faults and self.chance.random() < (0.7 if broken else 0.35)
        removes = [self.chance.choice(broken or faults)] if reverts else []
        self.tips[branch] = self.repository.add([self.tips[branch]], adds, removes)
        self.say(f"{branch}: {self.tips[branch][:6]} adds {adds}, removes {removes}")

    def merge(self, into, other):
        if self.tips[other] not in self.repository.commits[self.tips[into]].ancestors:
            self.tips[into] = self.repository.add([self.tips[into], self.tips[other]])
            self.say(f"{into}: {self.tips[into][:6]} merges {other} ({self.tips[other][:6]})")

    def pull_and_push(self):
        """The old head of main becomes a second parent."""
        self.merge("side", "main")
        self.tips["main"] = self.tips["side"]
        self.say(f"main is pushed to {self.tips['main'][:6]}")

    def force_push(self):
        """The last commits are dropped, or made again with other ids."""
        commits, undone = self.repository.commits, []
        for _ in range(self.chance.randint(1, 3)):
            if len(commits[self.tips["main"]].parents) == 1:
                undone.append(commits[self.tips["main"]])
                self.tips["main"] = undone[-1].parents[0]
        self.say(f"main is reset to {self.tips['main'][:6]}")
        for each in reversed(undone):
            if self.chance.random() < 0.6:
                tip = self.repository.add([self.tips["main"]], each.adds, each.removes, each.pr)
                self.tips["main"] = tip
                self.say(f"main: {tip[:6]} is {each.id[:6]} again")

    # The zoo

    @property
    def change_the_zoo(self):
        return dict.fromkeys(
            [
                self.add_model,
                self.remove_model,
                self.edit_model,
                self.rename_model,
                self.raise_limit,
            ],
            1,
        )

    def file(self, model):
        return self.folder / "zoo" / f"{model.name}.onnx"

    def add_model(self, operator=None):
        number, operator = next(self.numbers), operator or self.chance.choice(self.operators)
        model = self.models[f"m{number}"] = Model(number, f"m{number}", operator)
        self.say(f"the zoo gets {model}")

    def some_model(self):
        return self.chance.choice(list(self.models.values())[1:] or list(self.models.values()))

    def remove_model(self):
        if len(self.models) > 2:
            self.has_lost_a_job = True
            self.say(f"the zoo loses {self.models.pop(self.some_model().name)}")

    def edit_model(self):
        model = self.some_model()
        model.edits += 1
        self.has_lost_a_job = True
        for job in model.jobs:
            self.oracle.last_reported[job].clear()
        for jobs in self.judged.values():
            jobs.difference_update(model.jobs)
        self.say(f"{model} is edited")

    def rename_model(self):
        model = self.some_model()
        model.name = f"{model.name}r"
        self.models = {each.name: each for each in self.models.values()}
        self.say(f"{model} is renamed")

    def raise_limit(self):
        number = self.some_model().number
        self.limits[number] = self.limits.get(number, 600) * 2
        self.say(f"model {number} gets more time")

    def write_the_zoo(self):
        for file in self.folder.glob("zoo/*"):
            file.unlink()
        config = WIDE_CONFIG
        for model in self.models.values():
            self.file(model).write_text(f"{model.operator} {model.number} {model.edits}")
            if model.number in self.limits:
                config += f"models.{model.name}.timeout = {self.limits[model.number]}\n"
        (self.folder / "zoowatch.toml").write_text(config)

    # The commands

    @property
    def mishaps(self):
        return {
            "": 8,
            "kill": 2,
            "lost": 2,
            "lost target": 3,
            "unmounted": 1,
            "LFS": 1,
            "shallow": 2,
            "gc": 1,
            "hook": 1,
        }

    def play_round(self, mishap):
        self.write_the_zoo()
        commands, victim = self.commands, self.some_model()
        depth = self.chance.randint(1, 3) if mishap == "shallow" else None
        self.repository.clone(depth, keeps_lost=mishap != "gc")
        commands.hook_is_down = mishap == "hook"
        commands.writes_left = self.chance.randint(1, 45) if mishap == "kill" else None
        lost = {"lost": {victim.operator}, "lost target": {self.chance.choice(TARGETS)}}
        commands.machines.lost = lost.get(mishap, set())
        if mishap == "LFS":
            self.file(victim).write_text("version https://git-lfs.example/spec/v1")
        if mishap == "unmounted":
            self.file(victim).unlink()
            self.file(victim).symlink_to("nowhere")

        head = self.repository.commits[self.tips["main"]]
        status, report = commands.run("watch", "--once")
        self.say(f"ROUND on {head.id[:6]} ({mishap} {victim.name} {depth}): exit {status}")
        for key in ("regressions", "fixes") if report else ():
            self.log += [
                f"    {key}: {e['title']} {e['models']} {e['message']}" for e in report[key]
            ]
        if status is None:
            self.kills += 1
            return None
        known = self.judged.setdefault(head.id, set())
        tested = []
        for model in [] if head.is_unbuildable else self.models.values():
            if not (mishap in ("LFS", "unmounted") and model is victim):
                tested += [job for job in model.jobs if self.could_run(job, model, head)]
        # Without the base, attempts cannot tell a flaky job from chance. It must then say so.
        gaps = {name for gap in report.get("gaps", []) for name in gap["models"]}
        if mishap in ("shallow", "gc"):
            in_doubt = {model.number for model in self.models.values() if model.name in gaps}
            flaky = [job for job in tested if first_fault(head, job.site) == "flaky"]
            tested = [job for job in tested if job not in flaky or job.number not in in_doubt]
        commands.machines.lost = set()
        self.oracle.check_round(head, self.models, tested, status, report)
        known |= {job for job in tested if first_fault(head, job.site) != "no target"}
        if not mishap and len(tested) == len(self.jobs) and self.is_all_there():
            assert status != 3, f"no verdict, though all could be tested: {report['summary']}"
        return report

    @property
    def jobs(self):
        return [job for model in self.models.values() for job in model.jobs]

    def could_run(self, job, model, head):
        """Whether its machine was there, or was not needed as the job had been run before."""
        if not self.commands.machines.has_lost(job.site):
            return True
        which = [f"--pipeline={job.site.pipeline}", f"--target={job.site.target}"]
        _, found = self.commands.run("show", model.name, f"--build=acme@git:{head.id}", *which)
        return found["outcome"] != "untested"

    def is_all_there(self):
        """Whether the build that the round compared with can be built, if there is one."""
        return not any(self.repository.commits[each].is_unbuildable for each in self.judged)

    def diff(self):
        if len(self.judged) > 1:
            old, new = (
                self.repository.commits[c] for c in self.chance.sample(list(self.judged), 2)
            )
            status, _ = self.commands.run("diff", f"acme@git:{old.id}", f"acme@git:{new.id}")
            self.say(f"DIFF {old.id[:6]} {new.id[:6]}: exit {status}")
            judged = [job for job in self.jobs if job in self.judged[old.id]]
            self.oracle.check_comparison(old, new, judged, self.sites, status)

    def gate(self):
        self.write_the_zoo()
        self.repository.clone()
        self.commit("side")
        base = self.repository.merge_base(self.tips["main"], self.tips["side"])
        old, new = self.repository.commits[base], self.repository.commits[self.tips["side"]]
        self.commands.machines.lost = set()
        status, report = self.commands.run("gate", "--head", "side")
        self.say(f"GATE {old.id[:6]} {new.id[:6]}: exit {status}")
        self.oracle.check_comparison(old, new, self.jobs, self.sites, status)
        assert (status == 3) == (old.is_unbuildable or new.is_unbuildable), report
        for entry in report["regressions"]:
            for _, site in jobs_in(entry, self.models):
                self.oracle.check_turn(entry["culprit"], site, fault_in(entry, site), is_fix=False)

    def finish(self):
        """With every fault mended, nothing is left open, in the reports or at the webhook."""
        if self.chance.random() < 0.5:
            faults = self.repository.commits[self.tips["main"]].faults
            self.tips["main"] = self.repository.add([self.tips["main"]], removes=faults)
            self.say(f"main: {self.tips['main'][:6]} mends all")
        report = self.play_round("")
        standing = report["regressions"] + report["still_open"]
        unfixed = self.oracle.check_webhook(self.commands.received, self.kills, standing)
        if not self.repository.commits[self.tips["main"]].faults:
            assert not standing
            assert not unfixed or self.has_lost_a_job, "a fix is not sent"


def play(seed):
    with tempfile.TemporaryDirectory() as folder:
        history = History(Path(folder), seed)
        try:
            return history.play()
        except Exception as error:
            error.add_note("\n".join([f"Seed {seed}:", *history.log]))
            raise


def _outcome(seed):
    try:
        return play(seed)
    except Exception as error:
        print("".join(traceback.format_exception(error, limit=-3)), file=sys.stderr)
        return {"histories that FAIL": 1}


def main(histories, first_seed=0):
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor() as pool:
        os.environ["ZOOWATCH_CACHE"] = cache
        counts = sum(
            map(Counter, pool.map(_outcome, range(first_seed, first_seed + histories))), Counter()
        )
    print(
        f"{histories:,} histories:",
        ", ".join(f"{n:,} {what}" for what, n in sorted(counts.items())),
    )
    sys.exit(bool(counts["histories that FAIL"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

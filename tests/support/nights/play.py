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
from tests.support.nights.compiler import OPERATORS, UNBUILDABLE, Repository, first_fault
from tests.support.nights.oracle import Oracle, fault_in

NIGHTS = 5


@dataclass
class Model:
    number: int
    name: str
    operator: str
    edits: int = 0


class History:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.repository = Repository()
        self.commands, self.oracle = Commands(folder, self.repository), Oracle(self.repository)
        self.numbers, self.log = itertools.count(1), []
        self.models, self.limits, self.kills = {}, {}, 0
        self.has_lost_a_job = False  # Its regression may then end without a fix.
        self.judged = {}  # by head: the numbers of the models that had a verdict there
        (folder / "zoo").mkdir()
        self.operators = self.chance.sample(sorted(OPERATORS.keys() - {"Identity"}), 2)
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
        """Never one that the tree has already, which no test could tell from the first."""
        choices = [(op, name) for op in self.operators for name in OPERATORS[op]] + [UNBUILDABLE]
        absent = [each for each in choices if each not in {fault[1:] for fault in present}]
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
        self.oracle.last_reported[model.number].clear()
        for numbers in self.judged.values():
            numbers.discard(model.number)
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
        config = CONFIG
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
        commands.machines.lost = {victim.operator} if mishap == "lost" else set()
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
        tested = [
            model
            for model in ([] if head.has(*UNBUILDABLE) else self.models.values())
            if not (mishap in ("LFS", "unmounted") and model is victim)
            if model.operator not in commands.machines.lost or self.has_result(model, head)
        ]
        # Without the base, attempts cannot tell a flaky job from chance. It must then say so.
        gaps = {name for gap in report.get("gaps", []) for name in gap["models"]}
        if mishap in ("shallow", "gc"):
            flaky = [m for m in tested if first_fault(head, m.operator) == "flaky"]
            tested = [m for m in tested if m not in flaky or m.name not in gaps]
        commands.machines.lost = set()
        self.oracle.check_round(head, self.models, tested, status, report)
        known |= {m.number for m in tested if first_fault(head, m.operator) != "no target"}
        if not mishap and len(tested) == len(self.models) and self.is_all_there():
            assert status != 3, f"no verdict, though all could be tested: {report['summary']}"
        return report

    def has_result(self, model, head):
        """Whether the lost machine was not needed, as the job had been run before."""
        _, found = self.commands.run("show", model.name, "--build", f"acme@git:{head.id}")
        return found["outcome"] != "untested"

    def is_all_there(self):
        """Whether the build that the round compared with can be built, if there is one."""
        return not any(self.repository.commits[each].has(*UNBUILDABLE) for each in self.judged)

    def diff(self):
        if len(self.judged) > 1:
            old, new = (
                self.repository.commits[c] for c in self.chance.sample(list(self.judged), 2)
            )
            status, _ = self.commands.run("diff", f"acme@git:{old.id}", f"acme@git:{new.id}")
            self.say(f"DIFF {old.id[:6]} {new.id[:6]}: exit {status}")
            judged = [each for each in self.models.values() if each.number in self.judged[old.id]]
            self.oracle.check_comparison(old, new, judged, self.operators, status)

    def gate(self):
        if "gate" not in self.commands.names:
            return
        self.write_the_zoo()
        self.repository.clone()
        self.commit("side")
        base = self.repository.merge_base(self.tips["main"], self.tips["side"])
        old, new = self.repository.commits[base], self.repository.commits[self.tips["side"]]
        self.commands.machines.lost = set()
        status, report = self.commands.run("gate", "--head", "side")
        self.say(f"GATE {old.id[:6]} {new.id[:6]}: exit {status}")
        self.oracle.check_comparison(old, new, self.models.values(), self.operators, status)
        assert (status == 3) == (old.has(*UNBUILDABLE) or new.has(*UNBUILDABLE)), report
        for entry in report["regressions"]:
            for operator in {self.models[name].operator for name in entry["models"]}:
                self.oracle.check_turn(entry["culprit"], operator, fault_in(entry, operator), False)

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

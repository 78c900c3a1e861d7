"""Seeded histories of the made-up compiler, in which only the commands and the store are real."""

import itertools
import random
from dataclasses import dataclass

from tests.support.nights.commands import CONFIG, Commands
from tests.support.nights.compiler import (
    OF_THE_MACHINE,
    OPERATORS,
    PIPELINES,
    TARGETS,
    UNBUILDABLE,
    Repository,
    first_fault,
    hits,
    sites_of,
)
from tests.support.nights.excuses import Acknowledgement, KnownEntry
from tests.support.nights.oracle import Job, Oracle, fault_in, jobs_in

MOST_NIGHTS = 5
WIDE_CONFIG = f"{CONFIG}watch.pipelines = {list(PIPELINES)}\nwatch.targets = {list(TARGETS)}\n"


@dataclass
class Model:
    number: int
    name: str
    operator: str
    edits: int = 0

    @property
    def text(self):
        return f"{self.operator} {self.number} {self.edits}"

    @property
    def jobs(self):
        return [Job(self.number, site) for site in sites_of(self.operator)]


def troubles_of(seed):
    """Say which troubles the history of `seed` has, beside those of commits, zoo and rounds."""
    troubles = [set(), {"clock"}, {"driver"}, {"excuses"}][seed % 4]
    if seed % 4 >= 2:
        chance = random.Random(f"troubles {seed}")
        troubles |= {name for name in ("clock", "driver", "excuses") if chance.random() < 0.25}
    return troubles


class MadeUpHistory:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.repository = Repository()
        self.commands = Commands(folder, self.repository)
        self.clock, self.machines = self.commands.clock, self.commands.machines
        self.oracle = Oracle(self.repository, self.clock, self.commands.received)
        # The clock has dice of its own, so that its jumps leave the history as it is.
        self.troubles, self.clock_chance = troubles_of(seed), random.Random(f"clock {seed}")
        self.twin_chance = random.Random(f"twin {seed}")
        self.nights = MOST_NIGHTS - seed // 4 % 3  # and one more, to finish
        self.known = ""  # the config's entries
        self.numbers, self.log = itertools.count(1), []
        self.models, self.limits, self.kills = {}, {}, 0
        self.has_lost_a_job = False  # Its regression may then end without a fix.
        self.judged = {}  # by head: the jobs that had a verdict there
        (folder / "zoo").mkdir()
        self.operators = self.chance.sample(sorted(OPERATORS.keys() - {"Identity"}), 2)
        if "driver" in self.troubles and self.operators[0] not in ("Relu", "Abs"):
            self.operators[0] = "Abs" if "Relu" in self.operators else "Relu"
        self.sites = [site for operator in self.operators for site in sites_of(operator)]
        for operator in ["Identity", *self.operators]:
            self.add_model(operator)
        old_faults = [self.new_fault(())] if self.chance.random() < 0.3 else []
        self.tips = self.repository.branches
        self.tips["main"] = self.tips["side"] = self.repository.add([], old_faults)

    def play(self):
        with self.commands.standing_in():
            for night in range(self.nights):
                self.set_the_clock(night)
                for _ in range(self.chance.randint(0, 5) if night else 0):
                    self.pick(self.change_the_repository)()
                if night and self.chance.random() < 0.4:
                    self.pick(self.change_the_zoo)()
                if night and "driver" in self.troubles:
                    self.change_the_driver()
                    self.break_it_like_the_driver()
                report = self.play_round(self.pick(self.mishaps))
                if report and "excuses" in self.troubles:
                    self.excuse_something(report)
                if self.chance.random() < 0.3:
                    self.chance.choice([self.diff, self.gate])()
            self.finish()
        return self.oracle.counts

    def pick(self, weights):
        return self.chance.choices(list(weights), list(weights.values()))[0]

    def say(self, text):
        self.log.append(text)

    def note(self, kind, text):
        self.oracle.counts[kind] += 1
        self.say(f"{kind}: {text}")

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
                    is_there = any(hits(present, site, name) for site in sites)
                    if not is_there and name not in OF_THE_MACHINE:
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
        if self.oracle.excuses and not broken and self.chance.random() < 0.7:
            reverts = False  # Else few faults would outlast their excuses.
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
        self.oracle.forget_excused(model.number)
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
            self.file(model).write_text(model.text)
            if model.number in self.limits:
                config += f"models.{model.name}.timeout = {self.limits[model.number]}\n"
        (self.folder / "zoowatch.toml").write_text(config + self.known)

    # The machine

    def set_the_clock(self, night):
        error = 0
        if "clock" in self.troubles and self.clock_chance.random() < 0.3:
            error = self.clock_chance.choice([-400, -2, 2, 400])
            self.note("jumps of the clock", f"{error} days")
        self.clock.set(night, error)

    def change_the_driver(self):
        """It breaks at most once, and may be mended later."""
        if self.machines.driver and self.chance.random() < 0.3:
            self.machines.driver = frozenset()
            self.note("drivers mended", "")
        elif not self.oracle.bad_driver and self.chance.random() < 0.5:
            reach = self.operators[0] + self.chance.choice(["", "", "/c"])
            fault = next(self.numbers), reach, self.chance.choice(OF_THE_MACHINE)
            self.machines.driver = self.oracle.bad_driver = frozenset({fault})
            self.note("drivers broken", fault)
        else:
            return
        if self.judged and self.chance.random() < 0.35:
            self.rerun(list(self.judged)[-1])

    def break_it_like_the_driver(self):
        """While the driver is broken, one commit may bring the very same failure."""
        has_twin = self.oracle.counts["faults like the driver's"]
        if self.machines.driver and not has_twin and self.twin_chance.random() < 0.25:
            ((number, *fault),) = self.machines.driver
            self.add_fault("main", (-number, *fault))
            self.oracle.counts["faults like the driver's"] += 1

    def rerun(self, commit):
        self.write_the_zoo()
        self.repository.clone()
        flags = [f"--pipeline={name}" for name in PIPELINES]
        flags += [f"--target={name}" for name in TARGETS]
        status, _ = self.commands.run("run", "--rerun", f"--build=acme@git:{commit}", *flags)
        self.note("reruns", f"{commit[:6]}: exit {status}")

    def as_last_run(self, commit):
        """Return, for each job, how `commit` behaved on the machine that last ran the job there."""
        views = {}
        for model in self.models.values():
            for job in model.jobs:
                driver = self.machines.last_driver.get((commit.id, model.text, job.site))
                views[job] = commit.on(self.machines.driver if driver is None else driver)
        return views

    # Excuses

    def excuse_something(self, report):
        standing = [entry for entry in report["regressions"] + report["still_open"] if entry["ack"]]
        if standing and self.chance.random() < 0.8:
            head = self.repository.commits[self.tips["main"]]
            self.acknowledge(self.chance.choice(standing), head, on_main=True)
        elif self.chance.random() < 0.3:
            self.list_as_known(self.some_model())
        elif self.chance.random() < 0.4:
            self.acknowledge_a_pull_request()

    def some_day(self):
        """A day for an excuse to lapse on, or None."""
        days = self.chance.choice([1, 1, 2, None])
        return days and self.clock.day + max(self.clock.error, 0) + days

    def list_as_known(self, model):
        if self.oracle.excuse_of(model.number):
            return
        name, until = f"m{model.number}", self.some_day()
        until = until and until + 1  # So that it is in force for a round.
        self.known += (
            f"known.{name}.models = ['{name}', '{name}r*']\nknown.{name}.reason = 'Soon'\n"
        )
        if until:
            self.known += f"known.{name}.until = {self.clock.date(until)}\n"
        self.oracle.excuses.append(KnownEntry({model.number}, until))
        self.write_the_zoo()
        self.note("known entries", f"{name} until day {until}")
        faults = self.repository.commits[self.tips["main"]].faults
        has_one = any(hits(faults, job.site, "import") for job in model.jobs)
        if OPERATORS[model.operator] and not has_one and self.chance.random() < 0.6:
            self.add_fault("main", (next(self.numbers), model.operator, "import"))

    def acknowledge(self, entry, head, on_main):
        """Return whether it did. It leaves out what the oracle could not follow."""
        jobs = jobs_in(entry, self.models, only="open")
        failures = {(job, fault_in(entry, job.site)) for job in jobs}
        numbers = {job.number for job in jobs}
        is_plain = all(first_fault(head, job.site) == fault for job, fault in failures)
        is_whole = set(entry["models"]) <= self.models.keys()
        if not (jobs and is_plain and is_whole) or any(map(self.oracle.excuse_of, numbers)):
            return False
        until = self.some_day()
        flags = [f"--until={self.clock.date(until)}"] if until else []
        status, answer = self.commands.run("ack", entry["id"], "--reason=Soon", *flags)
        where = "main" if on_main else "a side branch"
        self.note(f"acks on {where}", f"{entry['title']} {entry['models']} until day {until}")
        assert status == 0, f"ack refuses an open regression: {answer}"
        excuse = Acknowledgement(numbers, until, commit=head, failures=failures, reached_main=set())
        if on_main:
            excuse.reached_main |= failures
            excuse.held |= failures & self.oracle.open
        excuse.calls_before_lapse = len(self.commands.received)
        self.oracle.excuses.append(excuse)
        return True

    def acknowledge_a_pull_request(self):
        """It is then merged, or left. Or it is closed, and another commit breaks the same jobs."""
        self.tips["side"] = self.tips["main"]
        fault = self.new_fault(self.repository.commits[self.tips["side"]].faults)
        self.add_fault("side", fault)
        regressions = self.gate()["regressions"]
        head = self.repository.commits[self.tips["side"]]
        if not (regressions and self.acknowledge(regressions[0], head, on_main=False)):
            return
        roll = self.chance.random()
        if roll < 0.4:
            self.merge("main", "side")
            self.oracle.counts["acks that are merged"] += 1
        elif roll < 0.85:
            self.tips["side"] = self.tips["main"]
            self.add_fault("main", (next(self.numbers), *fault[1:]))
            self.oracle.counts["acks beside another's fault"] += 1

    def add_fault(self, branch, fault):
        self.tips[branch] = self.repository.add([self.tips[branch]], [fault])
        self.say(f"{branch}: {self.tips[branch][:6]} adds {[fault]}")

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
        night = f"ROUND {self.clock.day} on {head.id[:6]}"
        self.say(f"{night} ({mishap} {victim.name} {depth}): exit {status}")
        for key in ("regressions", "fixes", "known") if report else ():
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
        views = self.as_last_run(head)
        self.oracle.driver = self.machines.driver
        self.oracle.check_round(self.models, {job: views[job] for job in tested}, status, report)
        if not mishap and not self.machines.driver:
            self.oracle.check_mended_machine(self.models, tested, report)
        if not commands.hook_is_down:
            self.oracle.check_reminders()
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
        if not self.machines.has_run(head.id, model.text, job.site):
            return False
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
            before, after = self.as_last_run(old), self.as_last_run(new)
            pairs = {job: (before[job], after[job]) for job in judged}
            self.oracle.check_comparison(old, new, pairs, self.sites, status)

    def gate(self):
        self.write_the_zoo()
        self.repository.clone()
        self.commit("side")
        base = self.repository.merge_base(self.tips["main"], self.tips["side"])
        old, new = self.repository.commits[base], self.repository.commits[self.tips["side"]]
        self.commands.machines.lost = set()
        status, report = self.commands.run("gate", "--head", "side")
        self.say(f"GATE {old.id[:6]} {new.id[:6]}: exit {status}")
        driver = self.oracle.driver = self.machines.driver
        pairs = dict.fromkeys(self.jobs, (old.on(driver), new.on(driver)))
        self.oracle.check_comparison(old, new, pairs, self.sites, status)
        assert (status == 3) == (old.is_unbuildable or new.is_unbuildable), report
        for entry in report["regressions"]:
            for _, site in jobs_in(entry, self.models):
                self.oracle.check_turn(entry["culprit"], site, fault_in(entry, site), is_fix=False)
        return report

    def finish(self):
        """With every fault mended, nothing is left open, in the reports or at the webhook."""
        self.clock.set(self.nights)
        if self.chance.random() < 0.5:
            self.machines.driver = frozenset()
            faults = self.repository.commits[self.tips["main"]].faults
            self.tips["main"] = self.repository.add([self.tips["main"]], removes=faults)
            self.say(f"main: {self.tips['main'][:6]} mends all")
        report = self.play_round("")
        standing = report["regressions"] + report["still_open"]
        unfixed = self.oracle.check_webhook(self.commands.received, self.kills, standing)
        views = self.as_last_run(self.repository.commits[self.tips["main"]])
        if not any(view.faults for view in views.values()):
            assert not standing
            assert not unfixed or self.has_lost_a_job, "a fix is not sent"

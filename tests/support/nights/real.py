"""Seeded histories of a real repository, through real builds and probes, but without Ray."""

import contextlib
import os
import random
from dataclasses import replace
from unittest import mock

from tests.support import models
from tests.support.history import Repo
from tests.support.in_process import without_ray
from tests.support.nights import toy
from tests.support.nights.commands import run_for_json, store_in_memory
from tests.support.nights.plain_path import Machine, PlainPath
from tests.support.project import system_program
from zoowatch.runners.bisect import tester
from zoowatch.runners.cluster import probes

NIGHTS = 4
# Whether the toy has a native build and a suite, and the part of the machine that changes.
SETTINGS = [
    (True, False, None),
    (False, True, None),
    (True, False, "toolchain"),
    (False, True, None),
    (True, False, "driver"),
    (True, True, "toolchain"),
]


class RealHistory:
    def __init__(self, folder, number):
        self.chance, self.log = random.Random(f"real {number}"), []
        is_native, has_suite, self.changing_part = SETTINGS[number % len(SETTINGS)]
        self.repo, self.system = Repo(folder / "toy"), folder / "system"
        self.oracle, self.last_head = PlainPath(self.repo), None
        self.faults, self.harmless = [], ["comments_in_python", "docs", "notes"]
        zoo, suite = [], frozenset()
        if is_native:
            for program in ("make", "cc"):
                system_program(program)
            self.faults += self.chance.sample(sorted(toy.NATIVE_FAULTS), 3)
            self.harmless += ["comments_in_a", "comments_in_b", "comments_in_b"]
            zoo.append("../zoo")
            for operator in [*map(toy.NATIVE_FAULTS.get, self.faults), toy.MACHINES_OPERATOR]:
                save_model(folder / "zoo", operator)
        if has_suite:
            faults = self.chance.sample(sorted(toy.SUITE_FAULTS), 2)
            self.faults += faults
            suite = frozenset(map(toy.SUITE_FAULTS.get, faults))
            self.harmless += ["spare_tests", "spare_tests"]
            zoo.append(self.chance.choice(["pytest:tests", "pytest:{checkout}/tests"]))
        self.toy = self.previous = toy.Toy(is_native, suite)
        self.config = toy.config(self.toy, zoo, self.system / "driver")
        self.log.append(f"The zoo is {zoo}.")

    def play(self):
        self.oracle.machine.install(self.system)
        self.commit(self.toy, "Begin")
        with self.standing_in():
            self.play_round()
            for _ in range(NIGHTS - 1):
                self.change_the_machine()
                if self.chance.random() < 0.35:
                    self.gate()
                for _ in range(self.chance.randint(1, 3)):
                    self.change_the_code()
                self.play_round()
        self.oracle.counts["real histories"] += 1
        return self.oracle.counts

    @contextlib.contextmanager
    def standing_in(self):
        env = {"CPATH": str(self.system), "ZOOWATCH_JOBS": "1", "ORT_DISABLE_TELEMETRY": "1"}
        try:
            with (
                mock.patch.dict(os.environ, env),
                mock.patch.object(tester, "RERUNS", 1),  # Nothing here is flaky.
                without_ray(),
                store_in_memory(self.repo.folder),
            ):
                yield
        finally:
            probes.COMPILERS.close_if_idle(0)

    def note(self, kind):
        self.oracle.counts[kind] += 1
        self.log.append(kind)

    def change_the_machine(self):
        is_sound = self.oracle.machine == Machine()
        if self.changing_part and self.chance.random() < (0.7 if is_sound else 0.3):
            self.oracle.machine = Machine(**{self.changing_part: int(is_sound)})
            self.oracle.machine.install(self.system)
            self.note(f"real {self.changing_part}s {'broken' if is_sound else 'mended'}")

    def change_the_code(self):
        roll = self.chance.random()
        if roll < 0.1 and self.previous != self.toy:
            self.commit(self.previous, "Revert")
        elif roll < 0.6:
            fault = self.chance.choice(self.faults)
            changed = replace(self.toy, faults=self.toy.faults ^ {fault})
            if self.toy.is_native and self.chance.random() < 0.5:
                # Then make has something to do, though not all that it should.
                changed = replace(changed, comments_in_a=changed.comments_in_a + 1)
            is_break = fault in changed.faults
            self.commit(changed, f"{'Break' if is_break else 'Mend'}: {fault}")
            self.oracle.counts[f"real breaks: {fault}"] += is_break
        else:
            part = self.chance.choice(self.harmless)
            number = getattr(self.toy, part) + 1
            if part == "spare_tests":
                number = self.chance.choice(sorted({0, 1, 2} - {self.toy.spare_tests}))
            self.commit(replace(self.toy, **{part: number}), f"Set {part} to {number}")

    def commit(self, new, subject):
        files = new.files() | {"zoowatch.toml": self.config}
        for name in self.toy.files().keys() - files.keys():
            (self.repo.folder / name).unlink()
        for name, text in files.items():
            path = self.repo.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists() or path.read_text() != text:
                path.write_text(text)
        self.repo.git("add", "--all")
        self.head = self.repo.commit(len(self.repo.ids), {}, f"{subject} (#{len(self.repo.ids)})")
        self.previous, self.toy = self.toy, new
        self.oracle.add(self.head, new)
        self.log.append(f"{self.head[:6]} (#{len(self.repo.ids) - 1}): {subject}")

    def run(self, *arguments):
        self.oracle.before_a_command()
        status, report = run_for_json(*arguments)
        self.log.append(f"{arguments[0].upper()}: exit {status}")
        for key in ("regressions", "fixes"):
            for entry in report.get(key, ()):
                self.log.append(f"    {key}: {entry['title']} {entry['models']}")
        for gap in report.get("gaps", ()):
            self.log.append(f"    no verdict: {gap}")
        return status, report

    def play_round(self):
        self.oracle.check_round(self.last_head, self.head, *self.run("watch", "--once"))
        self.last_head = self.head

    def gate(self):
        """A pull request, which is then merged or closed."""
        on_main = self.head, self.toy, self.previous
        self.repo.git("switch", "-q", "-C", "pr")
        self.log.append("A pull request begins.")
        for _ in range(self.chance.randint(1, 2)):
            self.change_the_code()
        self.oracle.check_gate(on_main[0], self.head, *self.run("gate"))
        self.repo.git("switch", "-q", "main")
        if self.chance.random() < 0.5:
            self.repo.git("merge", "-q", "--ff-only", "pr")
            self.log.append("It is merged.")
        else:
            self.head, self.toy, self.previous = on_main
            self.log.append("It is closed.")


def save_model(folder, operator):
    def build(graph):
        return [graph.op(operator, graph.input("x", [2, 8]))]

    models.save(folder / f"{operator.lower()}.onnx", build)

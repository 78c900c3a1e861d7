"""The oracle of the real histories. It does what a careful person would, and uses none of zoowatch.

It checks a commit out afresh, builds it from nothing, and runs the kernels and plain pytest.
A *subject* is a model or a test file. Reports are matched to subjects by a part of their names.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.support.nights.toy import OPERATORS, SUITE_PARTS

RUN_KERNELS = """
import json, toy
right = {"Relu": 0, "Abs": 1.5, "Neg": 1.5, "Floor": -2, "Ceil": -1, "Sign": -1}
print(json.dumps({name: toy.kernel(name)(-1.5) == value for name, value in right.items()}))
"""
PYTEST = ["-m", "pytest", "-q", "-rA", "--tb=no", "--continue-on-collection-errors", "tests"]


class Machine(NamedTuple):
    """Each is 0 while it is sound."""

    toolchain: int = 0
    driver: int = 0

    def install(self, folder):
        folder.mkdir(exist_ok=True)
        header, text = folder / "toolchain.h", f"#define TOOLCHAIN {self.toolchain}\n"
        if not header.exists() or header.read_text() != text:
            header.write_text(text)
        (folder / "driver").write_text(str(self.driver))


class Findings(NamedTuple):
    passed: set  # the operators of models, and the ids of tests
    failed: set  # the same, and the files and folders that do not load
    test_files: dict  # their texts, by path


def subject_of(name):
    for operator in OPERATORS:
        if name.lower() == operator.lower():
            return operator
    return next(part for part in SUITE_PARTS if part in name)


def subjects_in(entry, only_news=True):
    return {subject_of(job["model"]) for job in entry["jobs"] if job["news"] or not only_news}


def losses(old, new):
    """Return the subjects in which something that passed now fails, or is gone for no reason."""
    lost = set()
    for name in old.passed - new.passed:
        if name not in deleted(old, new):
            lost.add(subject_of(name))
    return lost


def deleted(old, new):
    """Return the tests that an edit of their own file has removed."""
    names = set()
    for name in old.passed - new.passed - new.failed:
        file = name.partition("::")[0]
        if old.test_files.get(file) != new.test_files.get(file):
            names.add(name)
    return names


class PlainPath:
    def __init__(self, repo):
        self.repo, self.machine = repo, Machine()
        self.counts = Counter()
        self._findings = {}
        self._first = None  # the findings on the first commit, where all is well
        self._toys = {}  # by commit
        # What a stored result, or a shared build, may rightly date from.
        self._toolchains, self._drivers = defaultdict(set), defaultdict(set)
        self._open = set()  # the subjects that a round has told of, and of whose fixes none has

    def add(self, commit, toy):
        self._toys[commit] = toy
        self._first = self._first or self.run(commit)
        assert not self._first.failed, self._first

    def before_a_command(self):
        for toy in self._toys.values():
            self._toolchains[toy.native_inputs()].add(self.machine.toolchain)
            self._drivers[toy].add(self.machine.driver)

    def run(self, commit, machine=None):
        """Return what `commit` does on `machine`, which is by default the machine as it is now."""
        key = commit, machine or self.machine
        if key not in self._findings:
            with tempfile.TemporaryDirectory() as folder:
                self._findings[key] = self._run_in(Path(folder).resolve(), *key)
            self.counts["revisions on the plain path"] += 1
        return self._findings[key]

    def _run_in(self, folder, commit, machine):
        tree, system = folder / "tree", folder / "system"
        machine.install(system)
        env = {
            "PATH": os.environ["PATH"],
            "CPATH": str(system),
            "TOY_DRIVER": str(system / "driver"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "COLUMNS": "500",
        }

        def call(*command, statuses=(0,)):
            done = subprocess.run(command, cwd=tree, env=env, capture_output=True, text=True)
            assert done.returncode in statuses, done.stdout + done.stderr
            return done.stdout.replace(str(tree), "")

        self.repo.git("clone", "-q", "--shared", "--no-checkout", ".", str(tree))
        self.repo.git("-C", str(tree), "checkout", "-q", commit)
        if (tree / "Makefile").exists():
            call("make", "-s")
        found = Findings(set(), set(), {})
        for operator, is_right in json.loads(call(sys.executable, "-Sc", RUN_KERNELS)).items():
            (found.passed if is_right else found.failed).add(operator)
        if (tree / "tests").exists():
            for line in call(sys.executable, *PYTEST, statuses=(0, 1)).splitlines():
                word, _, rest = line.partition(" ")
                if word in ("PASSED", "FAILED", "ERROR"):
                    (found.passed if word == "PASSED" else found.failed).add(rest.split()[0])
            for file in tree.glob("tests/**/test_*.py"):
                found.test_files[str(file.relative_to(tree))] = file.read_text()
        return found

    def _views(self, commit):
        """Return all that zoowatch may rightly have found on `commit`."""
        toy, views = self._toys[commit], []
        for toolchain in self._toolchains[toy.native_inputs()]:
            for driver in self._drivers[toy]:
                views.append(self.run(commit, Machine(toolchain, driver)))
        return views

    def _bad_subjects(self, commit):
        """Return the subjects that are surely bad on `commit`, and those that may be."""
        bad = [losses(self._first, view) for view in self._views(commit)]
        return set.intersection(*bad), set.union(*bad)

    def check_round(self, base, head, status, report):
        assert status in (0, 1), f"no verdict, though all ran: {report.get('gaps', report)}"
        assert (status == 1) == bool(report["regressions"]), report["summary"]
        self.counts[f"real rounds that exit {status}"] += 1
        surely_bad, maybe_bad = self._bad_subjects(head)
        told = set()
        for entry in report["regressions"]:
            told |= subjects_in(entry)
        for entry in report["fixes"]:
            for subject in subjects_in(entry):
                self.counts["real fixes"] += 1
                assert subject not in surely_bad - told, f"a false fix ({subject})"
                assert subject in self._open or not entry["id"], f"a fix is told again ({subject})"
                self._open.discard(subject)
            for turn in entry["fixed_by"]:
                self._check_turn(turn, subjects_in(entry, only_news=False), is_fix=True)
        for entry in report["regressions"]:
            for subject in subjects_in(entry):
                self.counts["real regressions"] += 1
                assert subject in maybe_bad, f"a false regression ({subject})"
                assert subject not in self._open, f"told again ({subject})"
                self._check_turn(entry["culprit"], {subject}, is_fix=False)
        self._open |= told

        untold = surely_bad - self._open
        assert not untold, f"it exits {status}, and does not tell of {untold}"
        assert self._open <= maybe_bad, f"a fix is not told ({self._open - maybe_bad})"
        if base:
            self._check_deleted(base, head, report)

    def check_gate(self, base, head, status, report):
        assert status in (0, 1), f"no verdict, though all ran: {report.get('gaps', report)}"
        self.counts[f"real gates that exit {status}"] += 1
        worse = losses(self.run(base), self.run(head))
        assert status or not worse, f"the gate is green, but has lost {worse}"
        told = set()
        for entry in report["regressions"]:
            for subject in subjects_in(entry):
                told.add(subject)
                assert subject in worse, f"the gate is falsely red ({subject})"
                self._check_turn(entry["culprit"], {subject}, is_fix=False)
        assert worse <= told, f"the gate does not tell of {worse - told}"
        self._check_deleted(base, head, report)

    def _check_deleted(self, base, head, report):
        for name in deleted(self.run(base), self.run(head)):
            self.counts["deleted tests"] += 1
            short = name.rpartition("/")[2]
            assert any(short in model for model in report["removed"]), f"{name} is not listed"

    def _check_turn(self, turn, subjects, is_fix):
        """A named commit differs from its parent, when both are built and run now."""
        if not turn["candidates"]:
            self.counts["real findings without a commit"] += 1
            assert not turn["pr"], f"a PR is named, and no commit: {turn}"
            ends = [turn[end].partition("@git:")[2] for end in ("last_before", "first_after")]
            due = self._turned(*ends, is_fix) & subjects
            assert not due, f"no commit is named ({due}), though one is to be found: {turn}"
            return
        self.counts["real commits named"] += 1
        turned = set()
        for commit in turn["candidates"]:
            turned |= self._turned(self.repo.git("rev-parse", f"{commit}~"), commit, is_fix)
        assert turned & subjects, f"an innocent commit is named {subjects}: {turn['subject']}"

    def _turned(self, older, newer, is_fix):
        before, after = self.run(older), self.run(newer)
        return losses(after, before) if is_fix else losses(before, after)

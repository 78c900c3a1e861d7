"""Runs the tests that a fix added or changed, to learn whether the release still needs that fix."""

import ast
import json
import re
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tests.benchmarks.undone_fixes.fixes import git
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.host.supervisor import Launch, scrubbed_environment
from zoowatch.zoo.models.formats import TORCH
from zoowatch.zoo.support.cache import write_whole
from zoowatch_probe.protocol import Options

# What the tests of a fix do without it. Only the first leaves it out.
PASS = "its tests pass without it"
FAIL = "its tests fail without it"
CANNOT_RUN = "its tests cannot run here"
NO_TESTS = "it has no test"

_SECONDS = 900
# The folders go last on the path, so that the release's own packages win.
_PYTEST = """
import json, sys
sys.path += json.loads(sys.argv[1])
import pytest
sys.exit(pytest.main(sys.argv[2:]))
"""
_FLAGS = ["-v", "--maxfail=2", "--tb=short", "--assert=plain", "--noconftest", "--rootdir=."]
_ENDING = re.compile(r"^(\S+::.+?) (PASSED|XPASS|FAILED|ERROR|SKIPPED|XFAIL)\b", re.MULTILINE)


def changed_tests(clone, commit, file):
    """Returns the tests in `file` that `commit` added or changed, or whose helper it changed."""
    source = _content(clone, commit, file)
    hunks = git(clone, "show", "--format=", "--no-renames", "-U0", commit, "--", file)
    lines = set()
    for first, size in re.findall(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", hunks, re.MULTILINE):
        lines.update(range(int(first), int(first) + max(int(size or 1), 1)))

    definitions = _definitions_in(source)
    changed = set()
    for name, node in definitions.items():
        first = min(part.lineno for part in [node, *node.decorator_list])
        if not lines.isdisjoint(range(first, node.end_lineno + 1)):
            changed.add(name)
    tests = []
    for name, node in definitions.items():
        used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        if name.lower().startswith("test") and (name in changed or used & changed):
            tests.append(name)
    return tests


def _content(clone, revision, file):
    """Returns `file` as of `revision`, which is empty if it is not there."""
    try:
        return git(clone, "show", f"{revision}:{file}")
    except subprocess.CalledProcessError:
        return b""


@lru_cache(maxsize=4)  # Many fixes share a file of ten thousand lines.
def _definitions_in(source):
    definitions = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            definitions[node.name] = node
    return definitions


@dataclass
class UpstreamTests:
    clone: Path
    tag: str
    folder: Path  # keeps the tests, their logs and their verdicts
    python: str = sys.executable  # the release's

    def verdict(self, fix, released, undone):
        """Says what the tests of `fix` do on the package in `undone`, which lacks it.

        `released` has the package with the fix.
        """
        note = self.folder / f"{fix.name}.verdict"
        if not note.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(note, self._find_verdict(fix, released, undone))
        return note.read_text()

    def _find_verdict(self, fix, released, undone):
        tests = []
        for file in fix.test_files:
            tests += self._write_tests(fix, file)
        if not tests:
            return NO_TESTS
        status, endings = self._run(tests, undone, f"{fix.name}.without.log")
        if status == 0 and set(endings.values()) <= {"PASSED", "XPASS"}:
            return PASS
        if status == 0:  # Some were skipped, or are expected to fail.
            return CANNOT_RUN
        failed = [test for test, ending in endings.items() if ending in ("FAILED", "ERROR")]
        _, endings = self._run(failed or tests, released, f"{fix.name}.with.log")
        return FAIL if "PASSED" in endings.values() else CANNOT_RUN

    def _write_tests(self, fix, file):
        """Writes `file` to the folder, and returns the ids of the tests of `fix` in it.

        They are taken as of the release, as its interfaces may have changed since. If it no longer
        has them all, they are taken as of the fix.
        """
        names = changed_tests(self.clone, fix.commit, file)
        if not names:
            return []
        source = _content(self.clone, self.tag, file)
        path = Path(file)
        if not _definitions_in(source).keys() >= set(names):
            source = _content(self.clone, fix.commit, file)
            path = path.with_stem(f"{path.stem}_{fix.name}")
        if not (self.folder / path).exists():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(source)
        return [f"{path}::{name}" for name in names]

    def _requires(self, tests):
        """Returns what `tests` need beside our own packages. TVM is slow to load near PyTorch."""
        for test in tests:
            if b"import torch" in (self.folder / test.partition("::")[0]).read_bytes():
                return [TORCH]
        return []

    def _run(self, tests, package, log_name):
        """Runs `tests` on the package in that folder. Returns pytest's status and their endings."""
        launch, _lease = with_extras(Launch(self.python, Options("")), self._requires(tests))
        folders = [*launch.options.packages, sysconfig.get_path("purelib")]
        variables = {"PYTHONPATH": str(package), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        # An empty config keeps pytest from taking that of a project above the folder.
        command = [self.python, "-c", _PYTEST, json.dumps(folders), "-c", "/dev/null"]
        log = self.folder / log_name
        with log.open("wb") as output:
            try:
                status = subprocess.call(
                    [*command, *_FLAGS, *tests],
                    cwd=self.folder,
                    env=scrubbed_environment(variables),
                    stdout=output,
                    stderr=output,
                    timeout=_SECONDS,
                )
            except subprocess.TimeoutExpired:
                status = None
        return status, dict(_ENDING.findall(log.read_text(errors="replace")))

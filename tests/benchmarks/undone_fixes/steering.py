"""Chooses the jobs that are most likely to notice that a fix is gone.

It only chooses what is tried, and in which order. So it can lower the score, and never raise it.
"""

import ast
import difflib
import math
import re
from collections import Counter
from dataclasses import dataclass, field

from zoowatch.zoo.support.hashing import digest

_MOST_GUESSES = 100  # jobs that are not known to run the changed code
_RUNS_THE_LINES, _RUNS_THE_FUNCTIONS, _GUESS = range(3)


@dataclass
class Change:
    """What differs without a fix. Its lines are those of the release's files."""

    lines: dict[str, set[int]] = field(default_factory=dict)
    functions: dict[str, set[int]] = field(default_factory=dict)  # the bodies around those
    words: set[str] = field(default_factory=set)  # in those lines, with and without the fix
    is_at_import: bool = False  # Some line is in no function.

    @classmethod
    def between(cls, released, undone, files):
        """Compares `files` in the two folders."""
        change = cls()
        for file in files:
            if file.endswith(".py"):
                change._add(file, _text(released / file), _text(undone / file))
        return change

    def _add(self, file, text, other_text):
        ours, theirs = text.split("\n"), other_text.split("\n")
        lines = self.lines[file] = set()
        for kind, start, end, *span in difflib.SequenceMatcher(None, ours, theirs).get_opcodes():
            if kind == "equal":
                continue
            # For lines that the fix removed, those on both sides of the gap stand in.
            lines.update(range(start + 1, end + 1) or (start, start + 1))
            self.words |= _words_in(" ".join(ours[start:end] + theirs[slice(*span)]))
        bodies = self.functions[file] = set()
        inside = set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef):
                whole = range(node.lineno, node.end_lineno + 1)
                if not lines.isdisjoint(whole):
                    inside.update(whole)
                    bodies.update(range(node.body[0].lineno, whole.stop))
        for line in lines - inside:
            if 0 < line <= len(ours) and ours[line - 1].strip():
                self.is_at_import = True


def _text(path):
    return path.read_text() if path.exists() else ""


def _words_in(text):
    return set(re.findall("[a-z][a-z0-9]+", text.lower()))


def candidates(change, lines_by_name, measured_files):
    """Returns the names of the jobs to try against `change`, the most promising first.

    `lines_by_name` has what each job runs of the release's `measured_files`. Those that run a
    changed line come first, and then those that run its function. Within each kind, every path
    through the changed files comes once before any comes again, and rare paths come early.
    """
    may_be_elsewhere = change.is_at_import or not measured_files >= change.lines.keys()
    name_words = Counter()
    for name in lines_by_name:
        name_words.update(_words_in(name))

    def likeness(name):
        """How much the words of `name` that are also in the change set it apart."""
        shared = _words_in(name) & change.words
        return sum(math.log(len(lines_by_name) / name_words[word]) for word in sorted(shared))

    found = []
    sharing_a_path = Counter()  # through the changed functions
    for name in sorted(lines_by_name, key=lambda name: (-likeness(name), digest(name))):
        lines = lines_by_name[name]
        in_functions = _run_of(change.functions, lines)
        if _run_of(change.lines, lines):
            kind = _RUNS_THE_LINES
        elif in_functions:
            kind = _RUNS_THE_FUNCTIONS
        else:
            kind = _GUESS
        sharing_a_path[in_functions] += 1
        found.append((name, kind, in_functions))

    ranks = {}
    guesses = []
    earlier_alike = Counter()
    for name, kind, in_functions in found:
        if kind == _GUESS:
            guesses.append(name)
            continue
        in_files = tuple(lines_by_name[name].get(file) for file in change.lines)
        ranks[name] = kind, earlier_alike[in_files], sharing_a_path[in_functions]
        earlier_alike[in_files] += 1
    ordered = sorted(ranks, key=ranks.get)
    return ordered + guesses[:_MOST_GUESSES] if may_be_elsewhere else ordered


def _run_of(wanted, lines):
    """Returns those of the `wanted` lines that are among `lines`, each with its file."""
    run = set()
    for file, numbers in wanted.items():
        run.update((file, number) for number in numbers.intersection(lines.get(file, ())))
    return frozenset(run)

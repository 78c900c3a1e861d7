"""A store's builds and rounds, and how the builds descend from each other."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from zoowatch.zoo.analysis.history.lines import Line, lines_of
from zoowatch.zoo.history.progress import Progress
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.specs import plain_name
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.store.runs import Run, stored_runs
from zoowatch.zoo.store.watching import Round, stored_rounds, stored_zoo

_FEWEST_DIGITS = 7  # of a commit id


class Lineage:
    """It remembers what it has read, so make a new one once the store has changed."""

    def __init__(self, store: Store, scope: Scope | None = None) -> None:
        self.store = store
        self.scope = scope or Scope()
        self._lines_of_rounds: dict[str, Line] = {}
        self._lines_to: dict[str, Line] = {}
        self._progress: dict[str, Progress] = {}

    @cached_property
    def builds(self) -> dict[str, Build]:
        return {build.label: build for build in queries.stored_builds(self.store)}

    @cached_property
    def rounds(self) -> list[Round]:
        return stored_rounds(self.store)

    @cached_property
    def last_run(self) -> Run | None:
        runs = stored_runs(self.store, 1)
        return runs[0] if runs else None

    @cached_property
    def lines(self) -> list[Line]:
        watched: dict[str, list[str]] = {}
        searched = trends.first_tested_by_a_search(self.store)
        for round_ in reversed(self.rounds):
            if round_.follows not in watched:
                watched[round_.follows] = self.heads(round_.follows)
                searched.difference_update(watched[round_.follows])
        lines = lines_of(list(self.builds.values()), trends.first_parents(self.store), watched)
        return [replace(line, searched=frozenset(searched)) for line in lines]

    def label_of(self, text: str) -> str | None:
        """Return the label of the one stored build that `text` names, if only by a short commit."""
        if text in self.builds:
            return text
        compiler, _, digits = text.rpartition("@git:")
        if len(digits) < _FEWEST_DIGITS:
            return None
        labels = []
        for build in self.builds.values():
            names = "", build.compiler, plain_name(build.compiler)
            if compiler in names and (build.commit or "").startswith(digits):
                labels.append(build.label)
        return labels[0] if len(labels) == 1 else None

    def heads(self, follows: str | None) -> list[str]:
        """List what a watch first compared with, and then the head of each of its rounds.

        It starts again whenever it moves to another release's libraries.
        """
        rounds = [round_ for round_ in self.rounds if round_.follows == follows]
        heads = [round_.head for round_ in rounds]
        starts = []
        under_way = set()
        for round_ in rounds:
            compiler = round_.head.partition("@")[0]
            if round_.base and round_.base not in heads and compiler not in under_way:
                starts.append(round_.base)
            if round_.has_results:
                under_way.add(compiler)
        return [label for label in starts + heads if label in self.builds]

    def is_ancestor(self, label: str, of: str) -> bool:
        """Say whether the build `of` descends from `label`, or is that build."""
        return label == of or (of in self.builds and label in self.line_to(of).places)

    def line_of(self, label: str) -> Line:
        return next(line for line in self.lines if label in line.places)

    def stretches_to(self, label: str) -> list[tuple[Line, str]]:
        """Trace a build's ancestry back: each line that it runs along, and its last build there."""
        line = self.line_of(label)
        fork = line.builds[0].label
        if self.line_of(fork) is line:
            return [(line, label)]
        return [(line, label), *self.stretches_to(fork)]

    def line_to(self, label: str) -> Line:
        """Return all of that build's tested ancestors as one line, also if it is on a branch."""
        if label not in self._lines_to:
            builds: dict[str, Build] = {}
            for line, end in reversed(self.stretches_to(label)):
                builds |= {build.label: build for build in line.builds[: line.places[end] + 1]}
            self._lines_to[label] = Line(self.line_of(label).name, list(builds.values()))
        return self._lines_to[label]

    def line_of_round(self, round_: Round) -> Line:
        """Return the watch's line up to that round's head. For releases, it has all releases."""
        if round_.id not in self._lines_of_rounds:
            line = self.line_of(round_.head)
            for other in self.lines:
                if other.is_watched and other.follows == round_.follows:
                    line = other if round_.head in other.places else line
            builds = line.builds[: line.places[round_.head] + 1]
            if builds != line.builds or line.follows != round_.follows:
                line = replace(line, builds=builds, is_watched=True, follows=round_.follows)
            self._lines_of_rounds[round_.id] = line
        return self._lines_of_rounds[round_.id]

    def is_left_behind(self, line: Line) -> bool:
        """Say whether the watch of `line` has moved on to another, as to other libraries."""
        heads = self.heads(line.follows) if line.is_watched else []
        return bool(heads) and heads[-1] not in line.places

    def progress(self, build: Build) -> Progress:
        """Count the jobs in scope that `build` has tested, and those that it should have.

        It should have the zoo of its round of `watch`, or else the jobs of all builds on its line.
        """
        if build.label not in self._progress:
            line = self.line_of(build.label).builds if build.label in self.builds else [build]
            is_tested = trends.cases_tested_on(self.store, build, line, self.scope)
            tested = {case for case in is_tested if is_tested[case]}
            expected = set(is_tested)
            zoos = [past.zoo for past in self.rounds if past.head == build.label and past.zoo]
            if zoos:
                expected &= stored_zoo(self.store, zoos[-1]).keys()
            self._progress[build.label] = Progress(build.label, len(tested), len(expected | tested))
        return self._progress[build.label]

    def likeliest(self, lines: Sequence[Line]) -> Line:
        """Choose the line to show first: in scope, no branch, with two builds, and used last."""

        def rank(line: Line) -> tuple[bool, bool, bool, int]:
            last_used = max(self._last_used[label] or 0 for label in line.places)
            return self.has_jobs(line), not line.is_branch, len(line.builds) > 1, last_used

        return max(lines, key=rank)

    def has_jobs(self, line: Line) -> bool:
        """Say whether any job on `line` is in scope."""
        return self.scope == Scope() or not self._builds_in_scope.isdisjoint(line.places)

    @cached_property
    def _builds_in_scope(self) -> set[str]:
        return trends.builds_with(self.store, self.scope)

    @cached_property
    def _last_used(self) -> dict[str, int]:
        return trends.last_used(self.store)

"""Builds in the order of their ancestry. A change is only ever read along one line."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from zoowatch.zoo.records.builds import Build

# For each thing that is followed, the heads of its rounds in their order. The latest watch is
# first. A shared export does not say what was followed, so the key may be None.
Watched = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Line:
    """Builds, oldest first. Each descends from the one before, or was watched after it."""

    name: str
    builds: list[Build]
    is_branch: bool = False  # Then it starts at the build where it leaves another line.
    is_pair: bool = False  # Then it is any two builds that are compared, whatever their ancestry.
    is_watched: bool = False
    follows: str | None = None  # what its watch follows
    searched: frozenset[str] = frozenset()  # builds that were first tested by a search

    @property
    def compiler(self) -> str:
        return self.builds[0].compiler

    @cached_property
    def places(self) -> dict[str, int]:
        return {build.label: place for place, build in enumerate(self.builds)}

    @cached_property
    def sweeps(self) -> list[int]:
        """The places of its ends, and of the builds between them that no search brought in."""
        ends = (0, len(self.builds) - 1)
        places = []
        for label, place in self.places.items():
            if place in ends or label not in self.searched:
                places.append(place)
        return places

    def sweep_before(self, place: int) -> Build:
        """Return the last sweep before `place`, which is not 0. One that works is preferred."""
        earlier = [self.builds[sweep] for sweep in self.sweeps if sweep < place]
        working = [build for build in earlier if not build.problem]
        return (working or earlier)[-1]

    def build(self, label: str) -> Build:
        return self.builds[self.places[label]]


def lines_of(
    builds: Sequence[Build], parents: Mapping[str, str | None], watched: Watched
) -> list[Line]:
    """Put `builds`, which come oldest first, on lines. `parents` has each commit's first parent."""
    by_kind = defaultdict(list)
    for build in builds:
        by_kind[build.compiler, build.kind == "git"].append(build)
    lines = []
    for (compiler, is_git), alike in by_kind.items():
        if is_git:
            lines += _commit_lines(compiler, alike, parents, watched)
        else:
            lines.append(_release_line(compiler, alike, watched))
    return sorted(lines, key=lambda line: line.is_branch)


def _release_line(compiler: str, releases: list[Build], watched: Watched) -> Line:
    line = Line(f"{compiler} releases", releases)
    for follows, heads in watched.items():
        if any(head in line.places for head in heads):
            return replace(line, is_watched=True, follows=follows)
    return line


def _commit_lines(
    compiler: str, builds: list[Build], parents: Mapping[str, str | None], watched: Watched
) -> list[Line]:
    """Give each watched branch a line. Without a watch, the trunk is the longest chain."""
    previous = _nearest_tested_ancestors(builds, parents)
    by_label = {build.label: build for build in builds}
    trunk_name = f"{compiler} commits"

    lines: list[Line] = []
    for follows, labels in watched.items():
        heads = [by_label[label] for label in labels if label in by_label]
        if heads:
            name = follows if lines and follows else trunk_name
            lines.append(Line(name, _through(heads, previous), is_watched=True, follows=follows))

    length: dict[str, int] = {}
    for build in builds:
        ancestor = previous[build.label]
        length[build.label] = 1 + (length.get(ancestor.label, 0) if ancestor else 0)
    placed: set[str] = set()
    for line in lines:
        placed.update(line.places)
    shortest_first = sorted(builds, key=lambda build: (length[build.label], build.date or ""))
    for tip in reversed(shortest_first):
        if tip.label in placed:
            continue
        chain = [tip]
        while chain[-1].label not in placed:
            placed.add(chain[-1].label)
            if ancestor := previous[chain[-1].label]:
                chain.append(ancestor)
        if lines:
            name = f"{compiler} branch to {str(tip.commit)[:10]}"
            lines.append(Line(name, chain[::-1], is_branch=True))
        else:
            lines.append(Line(trunk_name, chain[::-1]))
    return lines


def _nearest_tested_ancestors(
    builds: list[Build], parents: Mapping[str, str | None]
) -> dict[str, Build | None]:
    tested = {build.commit: build for build in builds}
    ancestors: dict[str, Build | None] = {}
    shallower = None
    for build in builds:
        if build.commit and build.commit in parents:
            commit = parents[build.commit]
            while commit and commit not in tested:
                commit = parents.get(commit)
            ancestors[build.label] = tested[commit] if commit else None
        else:  # Its ancestry was not recorded, so its depth is all that we have.
            ancestors[build.label] = shallower
        shallower = build
    return ancestors


def _through(heads: Sequence[Build], previous: Mapping[str, Build | None]) -> list[Build]:
    """Line up `heads` in the order in which they were watched, whatever was merged or rewritten.

    Tested commits come between two heads only where first parents lead from one to the other.
    A head that was watched twice stands where it was last.
    """
    latest_first = {head.label: head for head in reversed(heads)}
    taken = set(latest_first)
    line: list[Build] = []
    for head in reversed(latest_first.values()):
        between = []
        ancestor = previous[head.label]
        while ancestor and ancestor.label not in taken:
            between.append(ancestor)
            ancestor = previous[ancestor.label]
        if not line or (ancestor and ancestor.label == line[-1].label):
            line += reversed(between)
            taken.update(build.label for build in between)
        line.append(head)
    return line

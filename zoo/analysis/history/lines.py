"""Builds in the order of their ancestry. A change is only ever read along one line."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from zoowatch.zoo.records.builds import Build

# By what is followed, the heads of its rounds in their order. The latest watch comes first.
Watched = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Line:
    """Oldest first. Each build descends from the one before, or was watched after it."""

    name: str
    builds: list[Build]
    is_branch: bool = False  # Then it starts at the build where it leaves another line.
    follows: str | None = None  # for the line of a watched branch
    searched: frozenset[str] = frozenset()  # builds that were first tested by a search

    @property
    def compiler(self) -> str:
        return self.builds[0].compiler

    @cached_property
    def places(self) -> dict[str, int]:
        return {build.label: place for place, build in enumerate(self.builds)}

    @cached_property
    def sweeps(self) -> list[int]:
        """The places of its ends, and of the builds between that no search brought in."""
        ends = 0, len(self.builds) - 1
        return [at for label, at in self.places.items() if at in ends or label not in self.searched]


def lines_of(
    builds: Sequence[Build], parents: Mapping[str, str | None], watched: Watched
) -> list[Line]:
    """`builds` come oldest first, and `parents` has first parents."""
    kinds = defaultdict(list)
    for build in builds:
        kinds[build.compiler, build.kind == "git"].append(build)
    lines = []
    for (compiler, is_git), members in kinds.items():
        if is_git:
            lines += _commit_lines(compiler, members, parents, watched)
        else:
            lines.append(Line(f"{compiler} releases", members))
    return sorted(lines, key=lambda line: line.is_branch)


def _commit_lines(
    compiler: str, builds: list[Build], parents: Mapping[str, str | None], watched: Watched
) -> list[Line]:
    """Each watched branch has a line. Without one, the trunk is the longest chain."""
    tested = {build.commit: build for build in builds}
    previous: dict[str, Build | None] = {}
    length: dict[str, int] = {}
    for index, build in enumerate(builds):
        if build.commit and build.commit in parents:
            commit = parents[build.commit]
            while commit and commit not in tested:
                commit = parents.get(commit)
            before = tested.get(commit) if commit else None
        else:  # Its ancestry was not recorded, so its depth is all that we have.
            before = builds[index - 1] if index else None
        previous[build.label] = before
        length[build.label] = 1 + length.get(before.label if before else "", 0)

    lines: list[Line] = []
    by_label = {build.label: build for build in builds}
    for follows, labels in watched.items():
        if heads := [by_label[label] for label in labels if label in by_label]:
            name = follows if lines and follows else f"{compiler} commits"
            lines.append(Line(name, _through(heads, previous), follows=follows))
    placed = {label for line in lines for label in line.places}
    for tip in sorted(builds, key=lambda b: (length[b.label], b.date or ""))[::-1]:
        if tip.label in placed:
            continue
        chain = [tip]
        while chain[-1].label not in placed:
            placed.add(chain[-1].label)
            chain += filter(None, [previous[chain[-1].label]])
        name = f"{compiler} branch to {str(tip.commit)[:10]}" if lines else f"{compiler} commits"
        lines.append(Line(name, chain[::-1], is_branch=bool(lines)))
    return lines


def _through(heads: Sequence[Build], previous: Mapping[str, Build | None]) -> list[Build]:
    """The heads in the order in which they were watched, whatever was merged or rewritten.

    Tested commits come between two heads only where first parents lead from one to the other.
    A head that was watched twice stands where it was last.
    """
    ordered = list({head.label: head for head in reversed(heads)}.values())[::-1]
    taken = {head.label for head in ordered}
    line: list[Build] = []
    for head in ordered:
        chain, earlier = [], previous[head.label]
        while earlier and earlier.label not in taken:
            chain.append(earlier)
            earlier = previous[earlier.label]
        if not line or (earlier and earlier.label == line[-1].label):
            line += reversed(chain)
            taken.update(each.label for each in chain)
        line.append(head)
    return line

"""Builds in the order of their ancestry. A change is only ever read along one line."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from zoo.builds import Build


@dataclass(frozen=True, eq=False)
class Line:
    """Oldest first; each build descends from the one before."""

    name: str
    builds: list[Build]
    is_branch: bool = False  # Then it starts at the build where it leaves another line.

    @property
    def compiler(self) -> str:
        return self.builds[0].compiler

    @cached_property
    def places(self) -> dict[str, int]:
        return {build.label: place for place, build in enumerate(self.builds)}


def lines_of(
    builds: Sequence[Build], parents: Mapping[str, str | None], heads: Collection[str] = ()
) -> list[Line]:
    """`builds` come oldest first; `parents` has first parents; `heads` are the watched labels."""
    kinds = defaultdict(list)
    for build in builds:
        kinds[build.compiler, build.kind == "git"].append(build)
    lines = []
    for (compiler, is_git), members in kinds.items():
        if is_git:
            lines += _commit_lines(compiler, members, parents, heads)
        else:
            lines.append(Line(f"{compiler} releases", members))
    return sorted(lines, key=lambda line: line.is_branch)


def _commit_lines(
    compiler: str, builds: list[Build], parents: Mapping[str, str | None], heads: Collection[str]
) -> list[Line]:
    """The trunk leads to the watched head, or else is the longest chain."""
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
    placed: set[str] = set()
    for tip in sorted(builds, key=lambda b: (b.label in heads, length[b.label], b.date or ""))[
        ::-1
    ]:
        if tip.label in placed:
            continue
        chain = [tip]
        while chain[-1].label not in placed:
            placed.add(chain[-1].label)
            chain += filter(None, [previous[chain[-1].label]])
        name = f"{compiler} branch to {str(tip.commit)[:10]}" if lines else f"{compiler} commits"
        lines.append(Line(name, chain[::-1], is_branch=bool(lines)))
    return lines

"""What is recorded about a build."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Build:
    id: str
    label: str  # its SPEC
    compiler: str
    kind: str  # its SPEC's; or "control", for a commit with another commit's packages
    version: str | None = None  # as the compiler reports it
    date: str | None = None  # when it was released or committed: ISO 8601, in UTC
    python: str | None = None
    platform: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    commit: str | None = None
    parents: list[str] = field(default_factory=list)
    depth: int | None = None  # its count of ancestors, which orders commits
    subject: str | None = None
    author: str | None = None
    pr: int | None = None
    link: str | None = None
    shares: str | None = None  # equal for commits that differ only in ignored paths
    problem: str | None = None  # why it cannot be used
    log: str | None = None


def changed_packages(old: Build, new: Build) -> list[tuple[str, str | None, str | None]]:
    names = sorted(old.packages.keys() | new.packages.keys())
    pairs = ((name, old.packages.get(name), new.packages.get(name)) for name in names)
    return [(name, was, now) for name, was, now in pairs if was != now]


def package_changes(old: Build, new: Build) -> list[str]:
    """Such as "numpy 1.26.4 → 2.0.0"."""
    return [f"{n} {was or 'none'} → {now or 'none'}" for n, was, now in changed_packages(old, new)]

"""What is recorded about a build."""

from collections.abc import Mapping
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
    shares: str | None = None  # equal for commits that differ only in paths that no job reads
    backend: str | None = None  # and for those that also differ in their frontends
    frontends: dict[str, str] | None = None  # by format, an id for the code that imports it
    libraries: str | None = None  # for a commit that is not built: whose it has, as "acme 1.2"
    native: dict[str, str] | None = None  # and a hash of each folder of its own native code
    problem: str | None = None  # why it cannot be used
    log: str | None = None

    @property
    def problem_in_short(self) -> str:
        return "does not load" if self.libraries else "does not build"


def native_edits(old: Build, new: Build) -> list[str]:
    """List the folders whose native code differs, between commits on one release's libraries."""
    if not old.libraries or old.libraries != new.libraries:
        return []
    return [folder for folder, _, _ in _differing(old.native or {}, new.native or {})]


def changed_packages(old: Build, new: Build) -> list[tuple[str, str | None, str | None]]:
    """List each package that differs, with its version in `old` and its version in `new`."""
    return _differing(old.packages, new.packages)


def package_changes(old: Build, new: Build) -> list[str]:
    return version_changes(old.packages, new.packages)


def version_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Describe each package that differs from `old` to `new`, as in "numpy 1.26.4 → 2.0.0"."""
    return [
        f"{name} {before or 'none'} → {after or 'none'}"
        for name, before, after in _differing(old, new)
    ]


def _differing(
    old: Mapping[str, str], new: Mapping[str, str]
) -> list[tuple[str, str | None, str | None]]:
    changes = []
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            changes.append((name, old.get(name), new.get(name)))
    return changes

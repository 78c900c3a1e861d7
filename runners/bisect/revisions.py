"""What a search needs of its revisions. `Commits` offers it, and so does `Releases`."""

from collections.abc import Sequence
from typing import Protocol

from zoowatch.runners.bisect.bisection import RevisionGraph
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.records.specs import Spec


class Revisions(Protocol):
    @property
    def history(self) -> RevisionGraph: ...

    def label(self, revision: str, /) -> str: ...

    def resolve(self, revision: str, /) -> ResolvedBuild: ...

    def native_state(self, revision: str, /) -> str | None:
        """Names the native state of `revision`. Revisions with equal states share a build."""

    def unbuilt(self, revision: str, /) -> str | None:
        """Names the native build that must be made before `revision` can be tested, if any."""


class Releases:
    """Releases as a line of history. None counts as unbuilt, as it installs in seconds."""

    def __init__(self, catalog: Catalog, specs: Sequence[Spec]) -> None:
        self._catalog = catalog
        self._specs = {spec.revision: spec for spec in specs}
        self.versions = list(self._specs)

    @property
    def history(self) -> RevisionGraph:
        return self

    def parents(self, version: str) -> list[str]:
        return self.versions[: self.versions.index(version)][-1:]

    def path(self, before: str, after: str) -> list[str]:
        return self.versions[self.versions.index(before) : self.versions.index(after) + 1]

    def between(self, before: str, after: str) -> list[str]:
        return self.path(before, after)[1:]

    def label(self, version: str) -> str:
        return str(self._specs[version])

    def resolve(self, version: str) -> ResolvedBuild:
        return self._catalog.resolve(self._specs[version])

    def native_state(self, version: str) -> None:
        return None

    def unbuilt(self, version: str) -> None:
        return None

"""What a search needs of its revisions. `Commits` offers it, and so does `Releases`."""

from typing import Protocol

from zoowatch.runners.bisect.bisection import RevisionGraph
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.records.specs import Spec, parse_single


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

    def __init__(self, catalog: Catalog, older: Spec, newer: Spec) -> None:
        """A release that cannot be installed stays on the line, as it may be the culprit."""
        self._catalog = catalog
        labels = [catalog.resolve(end).build.label for end in (older, newer)]
        first, last = (parse_single(label).revision for label in labels)
        self._fits = catalog.releases_between(older.compiler, first, last)
        self._specs = {spec.revision: spec for spec in self._fits}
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
        spec = self._specs[version]
        if not self._fits[spec]:
            return self._catalog.unfit(spec)
        return self._catalog.resolve(spec)

    def native_state(self, version: str) -> None:
        return None

    def unbuilt(self, version: str) -> None:
        return None

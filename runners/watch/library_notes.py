"""Says what a round or a gate left out, as its commits ran on a release's libraries."""

from collections.abc import Sequence

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.watch.explaining import watched_regressions
from zoowatch.zoo.analysis.regressions.headlines import headline
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build, native_edits
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.words import count, listing

_MOST_NAMED = 30


def notes_on_native_edits(catalog: Catalog, base: Build, head: Build) -> list[str]:
    if not native_edits(base, head):
        return []
    commits = catalog.commits(head.compiler)
    assert commits.libraries and base.commit and head.commit
    names = []
    for commit in commits.libraries.commits_with_native_edits(base.commit, head.commit):
        pr = commits.repository.commit(commit).pr
        names.append(f"PR {pr}" if pr else commit[:10])
    if not names:  # The head does not descend from the base, as after a force-push.
        return []
    return [
        f"Not tested: the native edits of {count(len(names), 'commit')}: "
        f"{listing(names, _MOST_NAMED)}. If no build reads a folder, set ignore in the config."
    ]


def notes_on_other_libraries(history: History, earlier: Sequence[Round], head: Build) -> list[str]:
    """Name each open regression that a watch leaves behind, if `head` has other libraries."""
    tested = [round_ for round_ in earlier if round_.has_results]
    if not tested:
        return []
    libraries = history.builds[tested[-1].head].libraries
    if libraries == head.libraries:
        return []
    before = f"on the libraries of {libraries}" if libraries else "when commits were built"
    notes = []
    for regression in watched_regressions(history, tested[-1]):
        if regression.is_open:
            notes.append(
                f"Still open {before}, and from now on a failure like any older one: "
                f"{headline(regression)} (id {regression.id})."
            )
    return notes

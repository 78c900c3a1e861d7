"""Names the commits whose native code a round or a gate did not test."""

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.zoo.records.builds import Build, native_edits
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
        f"{listing(names, _MOST_NAMED)}. If no build reads a folder, add it to `ignore`."
    ]

"""Records how tested commits descend from each other, for readers that have no repository."""

from collections.abc import Sequence

from zoowatch.runners.builds.git.submodules import open_repository
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.recorder import Recorder


def record_ancestry(recorder: Recorder, builds: Sequence[ResolvedBuild]) -> None:
    """Stores the first parents that lead from the commits among `builds` to those tested before."""
    commits = [resolved for resolved in builds if resolved.build.commit]
    if not commits:
        return
    known = trends.first_parents(recorder.store)
    with_new_commits = {}
    for resolved in commits:
        if resolved.build.commit not in known:
            with_new_commits[resolved.compiler.name] = resolved.compiler
    for name, compiler in with_new_commits.items():
        assert compiler.recipe
        tested = queries.stored_builds(recorder.store) + [resolved.build for resolved in commits]
        depths = {}
        for build in tested:
            if build.commit and build.compiler == name:
                depths[build.commit] = build.depth or 0
        oldest_first = sorted(depths, key=depths.__getitem__)
        parents = open_repository(compiler.recipe.repo).first_parents(oldest_first)
        new = {commit: parent for commit, parent in parents.items() if commit not in known}
        recorder.add_commits(new)

"""Records how tested commits descend from each other, for readers that have no repository."""

from collections.abc import Sequence

from zoowatch.runners.builds.git.submodules import open_repository
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.store import queries, trends
from zoowatch.zoo.store.recorder import Recorder


def record_ancestry(recorder: Recorder, builds: Sequence[ResolvedBuild]) -> None:
    commits = [resolved for resolved in builds if resolved.build.commit]
    known = trends.first_parents(recorder.store) if commits else {}
    compilers = {r.compiler.name: r.compiler for r in commits if r.build.commit not in known}
    for name, compiler in compilers.items():
        assert compiler.recipe
        tested = [*queries.stored_builds(recorder.store), *(resolved.build for resolved in commits)]
        depths = {b.commit: b.depth or 0 for b in tested if b.commit and b.compiler == name}
        oldest_first = sorted(depths, key=depths.__getitem__)
        parents = open_repository(compiler.recipe.repo).first_parents(oldest_first)
        recorder.add_commits({c: parent for c, parent in parents.items() if c not in known})

"""Native builds for two real culprits of apache/tvm, beside `git bisect`'s. Nothing is built.

    python -m tests.benchmarks.replayed_bisects CLONE

A test looks up whether the commit has the culprit. The suspects are ranked from the real diffs and
subjects, with the clues that the real failure left in data/examples. Both culprits are in native
code, so a guess shows what its libraries have.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.bisect_builds import COMMITS, git
from tests.support.project import ROOT
from tests.support.simulation import Graph, SimulatedTester, planted
from zoowatch.runners.bisect.bisection import Bisection
from zoowatch.runners.bisect.suspects import Clues, rank
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import viewing

EXAMPLES = {"qnn": 6704, "fused_constants": 19801}
NATIVE = ("src/", "include/", "3rdparty/", "cmake/", "CMakeLists.txt")
PLACES = range(8, COMMITS, 16)  # of the culprit in the range


def recorded(example, pr):
    """The culprit, and the clues of one of its jobs."""
    store = Store(viewing(ROOT / "data/examples" / example))
    search, finding = next(
        (s, f) for s in queries.stored_searches(store) for f in s.findings if f.pr == pr
    )
    failing = finding.last_before if search.fix else finding.first_after
    results = queries.results_of(store, [queries.find_build(store, failing)])
    result = next(
        r for r in results if r.model in finding.models and r.pipeline in finding.pipelines
    )
    return finding.candidates[0], Clues.of(store, result, result.pass_name)


def by_git(clone, ids, states, place):
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "clone", "-q", "--shared", "--no-checkout", clone, ".")
        said, visited = git(folder, "bisect", "start", "--no-checkout", ids[-1], ids[0]), set()
        while "is the first" not in said:
            index = ids.index(git(folder, "rev-parse", "BISECT_HEAD").strip())
            visited.add(states[index])
            said = git(folder, "bisect", "bad" if index >= place else "good")
    return len(visited - {states[0], states[-1]})


def replay(clone, culprit, clues, place):
    repository = Repository(clone)
    later = git(clone, "rev-list", "--first-parent", "--reverse", f"{culprit}..main").split()
    ids = [*repository.path(f"{culprit}~{place}", culprit), *later[: COMMITS - place]]
    summaries = repository.summaries(ids[1:]).values()
    graph = Graph.line([any(path.startswith(NATIVE) for path in s.paths) for s in summaries])
    names, builds = dict(zip(ids, graph.links, strict=True)), []
    ranked = rank(repository, ids[1:], clues)
    for chances in ({names[commit]: each.chance for commit, each in ranked.items()}, {}):
        tester = SimulatedTester(graph, planted(graph))
        tester.guess = lambda question, commit, over, tester=tester: tester.answer(question, over)
        tester.suspicion = lambda *_, chances=chances: chances
        question = names[culprit]
        verdict = Bisection(graph, tester).run({question: ("c0", names[ids[-1]])})[question]
        assert verdict.candidates == (question,)
        builds.append(len(tester.built) - 2)
    position = [*ranked, culprit].index(culprit) + 1 if culprit in ranked else 0
    return *builds, by_git(clone, ids, list(graph.natives.values()), place), position


if __name__ == "__main__":
    clone = str(Path(sys.argv[1]).resolve())
    for example, pr in EXAMPLES.items():
        culprit, clues = recorded(example, pr)
        *builds, ranks = zip(*(replay(clone, culprit, clues, at) for at in PLACES), strict=True)
        ours, plain, theirs = map(statistics.mean, builds)
        print(
            f"PR {pr}, mean of {len(PLACES)} ranges: zoowatch {ours:.1f} native builds, "
            f"{plain:.1f} without suspects; git bisect {theirs:.1f}. "
            f"Its rank among the suspects (0 for none): {min(ranks)} to {max(ranks)}"
        )

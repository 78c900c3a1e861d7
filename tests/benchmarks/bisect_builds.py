"""Native builds of zoowatch's search beside `git bisect run`, on the same histories.

Both sides get a real git repository, and the same rule for sharing: commits equal in their native
files need one build. A test only looks up whether the commit has the planted culprit. Builds of the
two ends are not counted, as both sides start from them.

Then zoowatch's search alone, with guesses and suspects that are right or wrong by design.
"""

import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.support.simulation import Graph, SimulatedTester, planted
from zoowatch.runners.bisect.bisection import Bisection
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.zoo.analysis.verdicts.changes import Seen

COMMITS = 256
NATIVE_SHARE = 0.435  # of TVM's last 1,000 commits
TRIALS = {1: 100, 10: 20}  # by the count of regressions


def git(folder, *arguments, feed=None):
    done = subprocess.run(
        ["git", *arguments], cwd=folder, input=feed, capture_output=True, text=True, check=True
    )
    return done.stdout


def make_history(folder, touches):
    """Commit N has N in the file `number`, and its native state in `native`."""
    git(folder, "init", "-q", "-b", "main")
    stream, state = "", 0
    for number, native in enumerate([True, *touches]):
        state = number if native else state
        stream += "commit refs/heads/main\ncommitter A <a@example.invalid> 0 +0000\ndata 0\n"
        for name, value in [("number", number), ("native", state)]:
            stream += f"M 644 inline {name}\ndata <<END\n{value}\nEND\n"
    git(folder, "fast-import", "--quiet", feed=stream)
    git(folder, "checkout", "-q", "main")
    return git(folder, "rev-list", "--reverse", "main").split()


def by_git(folder, ids, culprit):
    """The native states that one `git bisect run` visits."""
    log = folder / ".git" / "visited"
    log.write_text("")
    git(folder, "bisect", "start", ids[-1], ids[0])
    said = git(
        folder,
        "bisect",
        "run",
        "sh",
        "-c",
        f"cat native >> {log}; test $(cat number) -lt {culprit}",
    )
    assert f"{ids[culprit]} is the first" in said
    git(folder, "bisect", "reset")
    return set(log.read_text().split())


def by_zoowatch(folder, ids, touches, culprits):
    graph = Graph.line(touches)
    names = dict(zip(ids, graph.links, strict=True))
    answer = planted(graph)
    tester = SimulatedTester(graph, lambda culprit, commit: answer(f"c{culprit}", names[commit]))
    tester.native = lambda commit: graph.natives[names[commit]]
    verdicts = Bisection(Repository(str(folder)), tester).run(
        dict.fromkeys(culprits, (ids[0], ids[-1]))
    )
    assert all(verdict.candidates == (ids[culprit],) for culprit, verdict in verdicts.items())
    return len(tester.built) - 2


def trial(chance, regressions):
    touches = [chance.random() < NATIVE_SHARE for _ in range(COMMITS)]
    culprits = chance.sample(range(1, COMMITS + 1), regressions)
    ends = {"0", str(max(number for number, native in enumerate(touches, 1) if native))}
    with tempfile.TemporaryDirectory() as name:
        ids = make_history(Path(name), touches)
        visits = [by_git(Path(name), ids, culprit) - ends for culprit in culprits]
        ours = by_zoowatch(Path(name), ids, touches, culprits)
    return ours, sum(map(len, visits)), len(set().union(*visits))


def hinted(chance, hints, in_python=False):
    """The builds of one search. `hints` gives the tester its guesses or suspects."""
    touches = [chance.random() < NATIVE_SHARE for _ in range(COMMITS)]
    graph = Graph.line(touches)
    possible = [f"c{n}" for n, native in enumerate(touches, 1) if not (in_python and native)]
    culprit, tester = chance.choice(possible), SimulatedTester(graph, planted(graph))
    hints(tester, culprit, random.Random(chance.random()))
    verdict = Bisection(graph, tester).run({culprit: ("c0", f"c{COMMITS}")})[culprit]
    assert verdict.candidates == (culprit,)
    return len(tester.built) - 2


def anywhere(chance):
    return f"c{chance.randint(1, COMMITS)}"


def guesses(reach=COMMITS):
    """Right, up to `reach` commits from the build that they run on."""

    def give(tester, culprit, chance):
        def guess(question, commit, over):
            is_near = abs(int(commit[1:]) - int(over[1:])) <= reach
            return tester.answer(question, commit) if is_near else Seen.MASKED

        tester.guess = guess

    return give


def wrong_guesses(tester, culprit, chance):
    decoy = anywhere(chance)
    tester.guess = lambda _, commit, over: tester.answer(decoy, commit)


def blind_guesses(tester, culprit, chance):
    """As where jobs do not run the checkout's Python: every culprit seems to be native."""
    tester.guess = lambda question, commit, over: tester.answer(question, over)


def suspects(count, hold_it):
    def give(tester, culprit, chance):
        named = [culprit if hold_it else anywhere(chance)]
        named += [anywhere(chance) for _ in range(count - 1)]
        tester.suspicion = lambda *_: dict.fromkeys(named, 1 / count)

    return give


def all_wrong(*arguments):
    wrong_guesses(*arguments)
    suspects(3, False)(*arguments)


# Each with whether the culprit is a commit that touches no native code.
HINTS = {
    "no hints": (lambda *_: None, False),
    "culprit in Python, no hints": (lambda *_: None, True),
    "culprit in Python, guesses work": (guesses(), True),
    "culprit in Python, guesses work within 32 commits": (guesses(32), True),
    "the culprit is the one suspect": (suspects(1, True), False),
    "the culprit is one of five suspects": (suspects(5, True), False),
    "one wrong suspect": (suspects(1, False), False),
    "five wrong suspects": (suspects(5, False), False),
    "culprit in Python, guesses say native": (blind_guesses, True),
    "wrong guesses": (wrong_guesses, False),
    "wrong guesses and suspects": (all_wrong, False),
}


if __name__ == "__main__":
    for name, (hints, in_python) in HINTS.items():
        builds = [hinted(random.Random(seed), hints, in_python) for seed in range(300)]
        print(f"{name}: mean {statistics.mean(builds):.1f} native builds, at most {max(builds)}")
    for regressions, trials in TRIALS.items():
        chance = random.Random(regressions)
        ours, theirs, cached = map(
            statistics.mean, zip(*(trial(chance, regressions) for _ in range(trials)), strict=True)
        )
        print(
            f"{regressions} in {COMMITS} commits, mean of {trials}: "
            f"zoowatch {ours:.1f} native builds; "
            f"git bisect {theirs:.1f} ({ours / theirs:.0%}); "
            f"with one cache for all its runs {cached:.1f} ({ours / cached:.0%})"
        )

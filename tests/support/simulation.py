"""Histories and tests that exist only in memory, for the search's algorithm."""

from collections import defaultdict

from zoowatch.zoo.analysis.verdicts.changes import Seen


class Graph:
    """Commits are added ancestors first."""

    def __init__(self):
        self.links, self.ancestors, self.natives = {}, {}, {}

    def add(self, parents, touches_native):
        name = f"c{len(self.links)}"
        self.links[name] = list(parents)
        self.ancestors[name] = {name}.union(*(self.ancestors[parent] for parent in parents))
        self.natives[name] = (
            name if touches_native or len(parents) != 1 else self.natives[parents[0]]
        )
        return name

    @classmethod
    def line(cls, touches_native):
        graph, tip = cls(), []
        for touches in [True, *touches_native]:
            tip = [graph.add(tip, touches)]
        return graph

    def parents(self, commit):
        return self.links[commit]

    def path(self, before, after):
        path = [after]
        while path[-1] not in self.ancestors[before]:
            path.append(self.links[path[-1]][0])
        return path[::-1]

    def between(self, before, after):
        return [c for c in self.links if c in self.ancestors[after] - self.ancestors[before]]


class SimulatedTester:
    """`answer(question, commit)` says what a test sees."""

    def __init__(self, graph, answer, width=1):
        self.native, self.answer, self.width = graph.natives.get, answer, lambda: width
        self.built, self.rounds = [], []
        self._seen = defaultdict(dict)

    def seen(self, question):
        return self._seen[question]

    def unbuilt(self, commit):
        return None if self.native(commit) in self.built else self.native(commit)

    def guess(self, question, commit, over):
        return Seen.MASKED

    def suspicion(self, question, commits):
        return {}

    def reruns(self, question):
        return 4

    def is_borne_out(self, question, before, after):
        return False

    def test(self, wanted, purpose):
        self.rounds.append((purpose, list(wanted)))
        for commit, questions in wanted.items():
            self.built += filter(None, [self.unbuilt(commit)])
            for question in questions:
                side = self.answer(question, commit)
                agrees = self._seen[question].get(commit, side) is side
                self._seen[question][commit] = side if agrees else Seen.FLAKY


def planted(graph, masked=()):
    """Each question is the name of its culprit."""

    def answer(culprit, commit):
        if commit in masked:
            return Seen.MASKED
        return Seen.AFTER if culprit in graph.ancestors[commit] else Seen.BEFORE

    return answer

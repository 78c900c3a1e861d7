"""Bisects many changes at once, over any history and any way of testing.

Each question has a search of its own, written as a generator that asks for tests. They advance
together, so that each tested revision serves every search whose gap holds it.

Invariant: a search only ever reports the commits between a revision seen BEFORE and one seen
AFTER. So where the change happened once, its commit is among the candidates. A fault that is
seen to come, go and come again is blamed on its latest appearance.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic, Protocol, TypeVar

from zoowatch.runners.bisect.choice import (
    Builds,
    Gap,
    Hints,
    SearchPath,
    next_revisions,
    steps_left,
)
from zoowatch.runners.bisect.guesses import Guesses
from zoowatch.zoo.analysis.verdicts.changes import Seen
from zoowatch.zoo.records.searches import Status

Question = TypeVar("Question", bound=Hashable)


class RevisionGraph(Protocol):
    def parents(self, revision: str, /) -> list[str]: ...

    def path(self, before: str, after: str, /) -> list[str]:
        """Lists the first parents of `after`, oldest first, from the newest that `before` has."""

    def between(self, before: str, after: str, /) -> list[str]:
        """Lists every revision that `after` has and `before` lacks, ancestors first."""


class Tester(Builds, Protocol[Question]):
    def seen(self, question: Question) -> Mapping[str, Seen]:
        """Returns the side of each revision that has been tested for `question`."""

    def test(self, wanted: dict[str, list[Question]], purpose: str) -> None:
        """Tests each revision in `wanted` for its questions, so that `seen` has it afterwards.

        If the `purpose` is "confirm", the jobs run again even if their results are known.
        """

    def reruns(self, question: Question) -> int:
        """Returns how many more times a culprit and its parent must give the same answer."""

    def is_borne_out(self, question: Question, before: str, after: str, /) -> bool:
        """Says whether so many jobs have repeated the change that `question` needs no more runs."""

    def guess(self, question: Question, revision: str, over: str, /) -> Seen:
        """Returns what the Python of `revision` shows on the native build of `over`."""

    def suspicion(self, question: Question, revisions: Sequence[str], /) -> Mapping[str, float]:
        """Returns the chance of being the cause, for each of `revisions` that looks like it."""


@dataclass(frozen=True)
class Conclusion:
    status: Status
    before: str
    after: str
    candidates: tuple[str, ...] = ()
    merges: tuple[str, ...] = ()  # that brought the candidates in, innermost first
    note: str | None = None
    uncovers: bool = False  # The failure first shows at `after`, and was masked before it.

    @property
    def is_placed(self) -> bool:
        """Whether it blames one revision, or one of several that cannot be told apart."""
        return self.status in (Status.FOUND, Status.HIDDEN)

    def noting(self, text: str) -> "Conclusion":
        """Returns a copy with `text` added to its note."""
        if self.note:
            text = f"{self.note} {text}"
        return replace(self, note=text)


@dataclass(frozen=True)
class _Test:
    revisions: tuple[str, ...]
    purpose: str


# A search yields what it needs next: a test of some revisions, or that a line be narrowed.
_Search = Generator[_Test | SearchPath, None, Conclusion]


class Bisection(Generic[Question]):
    def __init__(self, history: RevisionGraph, tester: Tester[Question]) -> None:
        self._tester = tester
        self._guesses = Guesses(tester.guess)
        self._parents = history.parents
        self._between = cache(history.between)
        self._path = cache(lambda before, after: tuple(history.path(before, after)))
        self._line = cache(SearchPath)  # One object for equal lines, so that equal gaps are equal.

    def run(
        self,
        ends: Mapping[Question, tuple[str, str]],
        on_round: Callable[[Mapping[Gap, Question], int], None] = lambda gaps, steps: None,
    ) -> dict[Question, Conclusion]:
        """Searches for each question's change between its `ends`, the older of which is first.

        `on_round` gets the open gaps, each with one of its questions, and the steps that are left.
        """
        searches = {question: self._search(question, *pair) for question, pair in ends.items()}
        waiting: dict[Question, _Test | SearchPath] = {}
        conclusions: dict[Question, Conclusion] = {}
        movable = list(searches)
        while True:
            for question in movable:
                try:
                    waiting[question] = next(searches[question])
                except StopIteration as stop:
                    waiting.pop(question, None)
                    conclusions[question] = stop.value
            if not waiting:
                return conclusions
            tests, lines = {}, {}
            for question, need in waiting.items():
                if isinstance(need, _Test):
                    tests[question] = need
                else:
                    lines[question] = need
            if tests:
                self._run_tests(tests)
                movable = list(tests)
            elif self._narrow(lines, on_round):
                movable = []
            else:
                movable = list(lines)

    def _run_tests(self, tests: dict[Question, _Test]) -> None:
        wanted: dict[str, dict[str, list[Question]]] = defaultdict(lambda: defaultdict(list))
        for question, test in tests.items():
            for revision in test.revisions:
                if test.purpose == "confirm" or revision not in self._tester.seen(question):
                    wanted[test.purpose][revision].append(question)
        for purpose, revisions in wanted.items():
            self._tester.test(revisions, purpose)

    def _narrow(
        self,
        lines: dict[Question, SearchPath],
        on_round: Callable[[Mapping[Gap, Question], int], None],
    ) -> bool:
        """Runs one round of tests on `lines`. Returns False if no gap could be narrowed."""
        tester = self._tester
        gaps = {question: Gap.on(line, tester.seen(question)) for question, line in lines.items()}
        # One question stands for all that share a gap, until they part.
        asking = {gap: question for question, gap in reversed(gaps.items())}

        def hints(gap: Gap, may_guess: bool) -> Hints:
            question = asking[gap]
            guessed = None
            if may_guess:
                guessed = self._guesses.change_in(question, gap)
            if self._guesses.have_misled:  # Suspects go too, to bound what hints cost.
                return Hints()
            chances = tester.suspicion(question, gap.line.revisions[1:])
            return Hints(chances, guessed, is_native=question in self._guesses.native)

        picks = next_revisions(gaps.values(), tester, hints)
        if not picks:
            return False
        open_gaps = {gap: question for gap, question in asking.items() if gap.size > 1}
        on_round(open_gaps, steps_left(gaps.values()))
        wanted: dict[str, list[Question]] = {}
        for revision in picks:
            wanted[revision] = []
            for question, gap in gaps.items():
                if gap.holds(revision) and revision not in tester.seen(question):
                    wanted[revision].append(question)
        tester.test(wanted, "search")
        return True

    def _search(self, question: Question, before: str, after: str) -> _Search:
        """Checks the two ends, locates the change between them, and confirms it by reruns."""

        def shows_change(older: str, newer: str) -> bool:
            seen = self._tester.seen(question)
            return seen[older] is Seen.BEFORE and seen[newer] is Seen.AFTER

        def is_any_flaky(revisions: Sequence[str]) -> bool:
            seen = self._tester.seen(question)
            return any(seen.get(revision) is Seen.FLAKY for revision in revisions)

        while True:
            yield _Test((before, after), "ends")
            if not shows_change(before, after):
                status = Status.FLAKY if is_any_flaky([before, after]) else Status.INCONCLUSIVE
                note = "The search's two ends do not show the change."
                return Conclusion(status, before, after, note=note)
            conclusion = yield from self._locate(question, before, after)
            if conclusion.status == Status.INCONCLUSIVE:
                return conclusion
            is_unbounded = conclusion.status == Status.HIDDEN and conclusion.before == before
            if is_unbounded and self._between(after, before):
                note = (
                    "The merge base of the two ends cannot be tested, so the change may be older "
                    "than that commit. Bisect from an older commit that both ends descend from."
                )
                return Conclusion(Status.INCONCLUSIVE, before, conclusion.after, note=note)
            pair = (conclusion.before, conclusion.after)
            for _ in range(self._tester.reruns(question)):
                yield _Test(pair, "confirm")
                if not shows_change(*pair) or self._tester.is_borne_out(question, *pair):
                    break
            if is_any_flaky(pair + conclusion.candidates):
                return Conclusion(Status.FLAKY, conclusion.before, conclusion.after)
            if shows_change(*pair):
                return conclusion
            # The machine has changed, an inherited result was wrong, or a rerun could not be
            # made. Look again.

    def _locate(self, question: Question, before: str, after: str) -> _Search:
        """Finds the change among the first parents of `after`, and follows it into a merge."""
        seen = self._tester.seen
        path = self._path(before, after)
        if path[0] != before:  # `before` is on a side branch, as release tags often are.
            yield _Test(path[:1], "fork")
            if seen(question)[path[0]] is Seen.AFTER:
                # The two sides may have met again since, in a merge that undid the change here.
                path = path[self._last_meeting(before, path) :]
                yield _Test(path[:1], "fork")
            if seen(question)[path[0]] is Seen.AFTER or len(path) == 1:
                note = f"The change is already there at {path[0][:10]}, where the two ends fork."
                return Conclusion(Status.INCONCLUSIVE, before, after, note=note)
            if seen(question)[path[0]] is not Seen.BEFORE:
                path = (before, *path[1:])
        line = self._line(path)
        yield line
        gap = Gap.on(line, seen(question))
        low, high = path[gap.low], path[gap.high]
        parents = self._parents(high)
        if len(parents) > 1 and parents[0] == low:
            return (yield from self._descend(question, high))
        candidates = tuple(self._between(low, high))
        status = Status.FOUND if parents == [low] else Status.HIDDEN
        return Conclusion(status, low, high, candidates)

    def _last_meeting(self, before: str, path: tuple[str, ...]) -> int:
        """Returns the index of the last merge on `path` that took in commits of `before`, or 0."""
        for index in reversed(range(1, len(path))):
            if len(self._parents(path[index])) > 1:
                lacking_until_then = self._between(path[index - 1], before)
                still_lacking = self._between(path[index], before)
                if len(still_lacking) < len(lacking_until_then):
                    return index
        return 0

    def _descend(self, question: Question, merge: str) -> _Search:
        """Searches the branches of a `merge` that has the change, which its first parent lacks.

        If all its parents lack it, the merge itself is the culprit.
        """
        seen = self._tester.seen
        first, *others = self._parents(merge)
        yield _Test(tuple(others), "merge")
        for other in others:
            if seen(question)[other] is Seen.AFTER:
                inner = yield from self._locate(question, first, other)
                if inner.status != Status.INCONCLUSIVE:
                    return replace(inner, merges=(*inner.merges, merge))
                # The branch left while the trunk had the change, and the merge brought it back.
        hidden = []
        for other in others:
            if seen(question)[other] in (Seen.MASKED, Seen.FLAKY):
                # The branch's tip cannot be tested, so the merge stands in for it.
                path = (first, *self._path(first, other)[1:], merge)
                line = self._line(path)
                yield line
                gap = Gap.on(line, seen(question))
                if path[gap.high] != merge:
                    inner = yield from self._locate(question, first, path[gap.high])
                    if inner.status != Status.INCONCLUSIVE:
                        return replace(inner, merges=(*inner.merges, merge))
                cleared = self._between(first, path[gap.low])
                hidden += [
                    commit for commit in self._between(first, other) if commit not in cleared
                ]
        if not hidden:
            return Conclusion(Status.FOUND, first, merge, candidates=(merge,))
        return Conclusion(Status.HIDDEN, first, merge, candidates=(*dict.fromkeys(hidden), merge))

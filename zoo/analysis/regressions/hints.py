"""What the models that broke share, and those that still pass lack. A hint, and no proof.

A build's results are indexed once, so that the hints of a regression take time in proportion to
its own jobs, and not to the zoo's.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

from zoowatch.zoo.analysis.verdicts.operators import operators_named_by_all
from zoowatch.zoo.records.outcomes import STAGES, Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.support.words import count, listing
from zoowatch_probe.facts import Stage

_MOST_HINTS = 3
_MOST_TRAITS_TO_PAIR = 12
# Of the passing models, at most this share may have a trait that is named.
_RARE = 0.34

_Settings = frozenset[tuple[str, str]]  # pipelines, each with a target


class _Trait(NamedTuple):
    kind: Literal["frontend", "operator", "dtype", "tag"]
    name: str


@dataclass(frozen=True)
class _Hint:
    traits: tuple[_Trait, ...]
    failing: int  # All of them have the traits.
    passing_with: int
    passing: int

    @property
    def share(self) -> float:
        """How many of the passing models have the traits too."""
        return self.passing_with / self.passing if self.passing else 1.0

    def __str__(self) -> str:
        if len(self.traits) > 1 and all(trait.kind == "operator" for trait in self.traits):
            what = f"operators {listing([trait.name for trait in self.traits])}"
        else:
            what = " with ".join(f"{trait.kind} {trait.name}" for trait in self.traits)
        failing = f"{self.failing:,} of {self.failing:,} failing models"
        return f"{what} ({failing}, {self.passing_with:,} of {self.passing:,} passing)"


def _traits_of(result: Result) -> set[_Trait]:
    traits = {_Trait("frontend", result.frontend)}
    traits.update(_Trait("operator", name) for name in result.operators or [])
    traits.update(_Trait("dtype", name) for name in result.dtypes or [])
    if not result.suite:  # A built-in suite's tags say how we filed its models.
        traits.update(_Trait("tag", name) for name in result.tags or [])
    return traits


def _reaches(passing: Result, stage: Stage | None) -> bool:
    if passing.goal is None or stage is None:
        return True
    return STAGES.index(passing.goal) >= STAGES.index(stage)


class _PassingModels:
    """The models that pass with some pipelines and targets, by their traits."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._models: set[str] = set()
        self._with_known_operators: set[str] = set()
        self._with: dict[tuple[_Trait, ...], set[str]] = defaultdict(set)
        self._by_network: dict[str | None, list[Result]] = defaultdict(list)
        for result in {result.model: result for result in results}.values():
            self._models.add(result.model)
            if result.operators:
                self._with_known_operators.add(result.model)
            for trait in _traits_of(result):
                self._with[(trait,)].add(result.model)
            self._by_network[result.network].append(result)

    def shared_traits(self, failing: Sequence[Result]) -> list[_Hint]:
        """Return the rare traits that all of `failing` have, the rarest first.

        Two traits together are named only where no single one tells the models apart.
        """
        broken = {result.model: result for result in failing}
        names = set(broken)
        if len(names) == 1:  # Any one model has some rare trait.
            return []
        traits = [_traits_of(result) for result in broken.values()]
        singles = [self._hint((trait,), names) for trait in sorted(set.intersection(*traits))]

        # To name just one of the operators that no passing model has would point at it by chance.
        unique = [hint for hint in singles if hint.traits[0].kind == "operator" and not hint.share]
        hints = []
        for hint in singles:
            if hint not in unique:
                hints.append(hint)
            elif hint is unique[0]:
                hints.append(self._hint(tuple(other.traits[0] for other in unique), names))
        hints.sort(key=lambda hint: hint.share)

        if hints and hints[0].share:
            best_single = hints[0].share
            for first, second in combinations(hints[:_MOST_TRAITS_TO_PAIR], 2):
                pair = self._hint(first.traits + second.traits, names)
                if pair.share < best_single:
                    hints.append(pair)
            hints.sort(key=lambda hint: hint.share)
        return [hint for hint in hints if hint.share <= _RARE][:_MOST_HINTS]

    def _hint(self, traits: tuple[_Trait, ...], broken: set[str]) -> _Hint:
        if traits not in self._with:
            having = sorted((self._with[(trait,)] for trait in traits), key=len)
            self._with[traits] = set.intersection(*having)
        # A model whose operators we do not know cannot be said to lack one.
        judged = self._models
        if any(trait.kind in ("operator", "dtype") for trait in traits):
            judged = self._with_known_operators
        # A model that is only slower, or fails with another pipeline, passes too.
        passing_with = len(self._with[traits]) - len(self._with[traits] & broken)
        passing = len(judged) - len(judged & broken)
        return _Hint(traits, len(broken), passing_with, passing)

    def lone_frontend(self, failing: Sequence[Result]) -> str | None:
        """Say so, if the failing networks came through one frontend and pass through another."""
        frontends = {result.frontend for result in failing}
        networks = {result.network for result in failing}
        if len(frontends) > 1 or None in networks:
            return None
        others: set[str] = set()
        for network in networks:
            working = {twin.frontend for twin in self._by_network[network]} - frontends
            if not working:
                return None
            others |= working
        same = "network passes" if len(networks) == 1 else f"{count(len(networks), 'network')} pass"
        return (
            f"Only the {frontends.pop()} frontend broke: "
            f"the same {same} through {listing(sorted(others))}."
        )


class Hints:
    """Finds hints about failures by the other results of the build on which they failed."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._passing = [result for result in results if result.outcome == Outcome.PASS]
        self._passing_by_model = defaultdict(list)
        for result in self._passing:
            self._passing_by_model[result.model].append(result)
        self._by_settings: dict[_Settings, _PassingModels] = {}

    def about(self, failing: Sequence[Result]) -> list[str]:
        passing = self._passing_with(frozenset(result.case[1:] for result in failing))
        named = operators_named_by_all(failing)
        hints = [passing.lone_frontend(failing)]
        if named:
            hints.append(f"operator {listing(named)}, which the failure names")
        for hint in passing.shared_traits(failing):
            # Beside an operator that the failure names, any other that they share is chance.
            if not named or all(trait.kind != "operator" for trait in hint.traits):
                hints.append(str(hint))
        hints.append(self._lone_setting(failing, "pipeline", fixed="target"))
        hints.append(self._lone_setting(failing, "target", fixed="pipeline"))
        return [hint for hint in hints if hint]

    def _passing_with(self, settings: _Settings) -> _PassingModels:
        if settings not in self._by_settings:
            alike = [result for result in self._passing if result.case[1:] in settings]
            self._by_settings[settings] = _PassingModels(alike)
        return self._by_settings[settings]

    def _lone_setting(self, failing: Sequence[Result], varied: str, fixed: str) -> str | None:
        """Say so, if `failing` have one value of `varied`, and each model passes with another."""
        values = {getattr(result, varied) for result in failing}
        # A job that is only slower passes too, and nothing is known of the others' times.
        if len(values) != 1 or any(result.outcome == Outcome.PASS for result in failing):
            return None
        working: dict[str, set[str]] = {result.model: set() for result in failing}
        for result in failing:
            for other in self._passing_by_model[result.model]:
                is_twin = getattr(other, fixed) == getattr(result, fixed)
                # A job that is only compiled says nothing of a wrong answer.
                got_as_far = _reaches(other, result.stage)
                if is_twin and got_as_far and getattr(other, varied) not in values:
                    working[result.model].add(getattr(other, varied))
        if not all(working.values()):
            return None
        same = "model passes" if len(working) == 1 else f"{count(len(working), 'model')} pass"
        names = listing(sorted(set.union(*working.values())))
        return f"Only the {varied} {values.pop()}: the same {same} with {names}."

"""What the models that broke share, and those that still pass lack. A hint, and no proof."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from zoowatch.zoo.analysis.verdicts.operators import operators_named_in
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.support.words import count, listing

_MOST_HINTS = 3
_MOST_TRAITS_TO_PAIR = 12
# Of the passing models, at most this share may have a trait that is named.
_RARE = 0.34

Facts = Mapping[str, Mapping[str, Any]]  # operators and dtypes, by model id
_Trait = tuple[str, str]


@dataclass(frozen=True)
class Hint:
    traits: tuple[_Trait, ...]
    failing: int  # All of them have the traits.
    passing_with: int
    passing: int

    def __str__(self) -> str:
        what = " with ".join(f"{kind} {name}" for kind, name in self.traits)
        if len(self.traits) > 1 and all(kind == "operator" for kind, _ in self.traits):
            what = f"operators {listing([name for _, name in self.traits])}"
        failing, passing = f"{self.failing:,}", f"{self.passing_with:,} of {self.passing:,}"
        return f"{what} ({failing} of {failing} failing models, {passing} passing)"


def passing_beside(failing: Sequence[Result], others: Iterable[Result]) -> list[Result]:
    """One result for each other model that passes the same pipelines for the same targets."""
    ways, broken = {each.case[1:] for each in failing}, {each.model for each in failing}
    alike = (each for each in others if each.case[1:] in ways and each.model not in broken)
    return list({each.model: each for each in alike if each.outcome == Outcome.PASS}.values())


def shared_traits(failing: Sequence[Result], passing: Sequence[Result], facts: Facts) -> list[Hint]:
    """The best first. Two traits together are named only where no single one tells them apart."""
    broken = [_traits(each, facts) for each in {each.model: each for each in failing}.values()]
    healthy = [_traits(each, facts) for each in passing]
    if not broken or not healthy:
        return []

    def hint(*traits: _Trait) -> Hint:
        # A model whose operators we do not know cannot be said to lack one.
        needs_facts = any(kind in ("operator", "dtype") for kind, _ in traits)
        known = [
            t for t, r in zip(healthy, passing, strict=True) if not needs_facts or _has(r, facts)
        ]
        return Hint(traits, len(broken), sum(set(traits) <= each for each in known), len(known))

    def share(each: Hint) -> float:
        return each.passing_with / each.passing if each.passing else 1.0

    shared = sorted(set.intersection(*broken))
    # To name just one of the operators that no passing model has would point at it by chance.
    alone = [trait for trait in shared if trait[0] == "operator" and not share(hint(trait))]
    groups = [alone if t in alone else [t] for t in shared if t not in alone[1:]]
    hints = sorted((hint(*group) for group in groups), key=share)
    if hints and share(hints[0]):
        singles = [each.traits[0] for each in hints[:_MOST_TRAITS_TO_PAIR]]
        pairs = (hint(*pair) for pair in combinations(singles, 2))
        hints = sorted([*hints, *(p for p in pairs if share(p) < share(hints[0]))], key=share)
    return [each for each in hints if share(each) <= _RARE][:_MOST_HINTS]


def _has(result: Result, facts: Facts) -> bool:
    return bool(facts.get(result.model_id, {}).get("operators"))


def _traits(result: Result, facts: Facts) -> set[_Trait]:
    known = facts.get(result.model_id, {})
    return {
        ("frontend", result.frontend),
        *(("operator", name) for name in known.get("operators") or []),
        *(("dtype", name) for name in known.get("dtypes") or []),
        *(("tag", name) for name in result.tags or []),
    }


def lone_frontend(failing: Sequence[Result], passing: Sequence[Result]) -> str | None:
    """Says so, if the failing networks came through one frontend and all pass through another."""
    frontends, networks = {each.frontend for each in failing}, {each.network for each in failing}
    twins = [
        each for each in passing if each.network in networks and each.frontend not in frontends
    ]
    if len(frontends) > 1 or None in networks or {each.network for each in twins} != networks:
        return None
    others = listing(sorted({each.frontend for each in twins}))
    same = "network passes" if len(networks) == 1 else f"{count(len(networks), 'network')} pass"
    return f"Only the {frontends.pop()} frontend broke: the same {same} through {others}."


def lone_setting(failing: Sequence[Result], others: Iterable[Result], name: str) -> str | None:
    """Says so, if all have one pipeline, or one target, and each model passes with another."""
    settings, models = {getattr(each, name) for each in failing}, {each.model for each in failing}
    kept = "target" if name == "pipeline" else "pipeline"
    wanted = {(each.model, getattr(each, kept)) for each in failing}
    passing = [
        each
        for each in others
        if each.outcome == Outcome.PASS
        and (each.model, getattr(each, kept)) in wanted
        and getattr(each, name) not in settings
    ]
    # A job that is only slower passes too, and nothing is known of the others' times.
    is_failure = all(each.outcome != Outcome.PASS for each in failing)
    if not is_failure or len(settings) != 1 or {each.model for each in passing} != models:
        return None
    same = "model passes" if len(models) == 1 else f"{count(len(models), 'model')} pass"
    names = listing(sorted({getattr(each, name) for each in passing}))
    return f"Only the {name} {settings.pop()}: the same {same} with {names}."


def hints_about(failing: Sequence[Result], others: Sequence[Result], facts: Facts) -> list[str]:
    """`others` are the results on the build where `failing` failed."""
    passing = passing_beside(failing, others)
    named = set.intersection(*[set(operators_named_in(each)) for each in failing] or [set()])
    hints = shared_traits(failing, passing, facts)
    if named:  # Any other operator that they share is chance.
        hints = [each for each in hints if all(kind != "operator" for kind, _ in each.traits)]
    told = f"operator {listing(sorted(named))}, which the failure names" if named else None
    settings = [lone_setting(failing, others, name) for name in ("pipeline", "target")]
    return list(filter(None, [lone_frontend(failing, passing), told, *map(str, hints), *settings]))

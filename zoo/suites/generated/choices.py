"""Which models a template gives.

A model is a template with some of its choices made otherwise than by default. Its name lists those,
so a new choice adds names and changes none.
"""

from __future__ import annotations

from enum import Enum
from itertools import combinations
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence, TypeVar

_T = TypeVar("_T")

# Compilers have kernels and rules of their own for it, so it is tried with the other choices too.
_CROSSED = "float16"


class NoModel(Exception):
    """These choices do not go together."""


class Kind(Enum):
    OWN = "own"  # of the template: an attribute, an optional input, a near miss
    FORM = "form"  # of any graph: a dtype, a rank, where an operand comes from
    RARE = "rare"  # a form that only mixed models take


class Offer(NamedTuple):
    topic: str  # At most one offer of each topic is taken.
    kind: Kind
    operand: str | None  # the one that it is about


class Choices:
    def __init__(self, taken: Sequence[str]) -> None:
        self.taken = sorted(taken)
        self.offers: dict[str, Offer] = {}  # by label

    def among(self, offer: Offer, options: Mapping[str, _T]) -> _T:
        """By label. The first is the default."""
        default, *others = options
        self.offers.update(dict.fromkeys(others, offer))
        chosen = [label for label in others if label in self.taken]
        if len(chosen) > 1:
            raise NoModel
        return options[chosen[0] if chosen else default]

    def check_all_were_offered(self) -> None:
        if not self.offers.keys() >= set(self.taken):
            raise NoModel


def label_of(value: Any) -> str:
    """Safe in a file's name, a pattern and a shell."""
    if isinstance(value, (list, tuple)):
        return "x".join(map(label_of, value)) or "empty"
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text.replace("-", "m").replace("+", "")


class Made(NamedTuple):
    choices: Choices
    content: Any


# Raises NoModel.
Make = Callable[[Sequence[str]], Made]


def _tried(make: Make, labels: Sequence[str]) -> Made | None:
    try:
        return make(labels)
    except NoModel:
        return None


def covering(make: Make, crosses_forms: bool) -> Iterator[Made]:
    """The default, each choice alone, and the pairs that are likely to matter together.

    Those are: a choice and one that only it opens up; two about one operand; float16 and each of
    the template's own choices, or with `crosses_forms` each choice at all.
    """
    base = make([])
    yield base
    offers = {k: v for k, v in base.choices.offers.items() if v.kind is not Kind.RARE}
    pairs = []
    for label in list(offers):
        single = _tried(make, [label])
        if single:
            yield single
            opened = single.choices.offers.items()
            pairs += [(label, k) for k, v in opened if k not in offers and v.kind is Kind.OWN]
    for (a, first), (b, second) in combinations(offers.items(), 2):
        is_crossed = _CROSSED in (a, b) and (crosses_forms or Kind.OWN in (first.kind, second.kind))
        is_related = first.operand is not None and first.operand == second.operand
        if first.topic != second.topic and (is_crossed or is_related):
            pairs.append((a, b))
    yield from filter(None, (_tried(make, pair) for pair in pairs))


def mixed(make: Make, random: Any, size: int) -> Made:
    """With up to `size` choices, each drawn from those that the ones before it leave open."""
    made = make([])
    for _ in range(2 * size):
        taken, offers = made.choices.taken, made.choices.offers
        settled = {offers[label].topic for label in taken}
        # By topic first, or the dozen dtypes would crowd out all else.
        topics = sorted({offer.topic for offer in offers.values()} - settled)
        if len(taken) == size or not topics:
            break
        topic = topics[random.randint(len(topics))]
        labels = sorted(label for label, offer in offers.items() if offer.topic == topic)
        made = _tried(make, [*taken, labels[random.randint(len(labels))]]) or made
    return made

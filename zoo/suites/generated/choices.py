"""Which models a template gives.

A model is a template with some of its choices made otherwise than by default. Its name lists those,
as in `layer_norm-float16-in_If`, so a new choice adds names and changes none.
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


def require(condition: object) -> None:
    """Gives up on this combination of choices unless `condition` holds."""
    if not condition:
        raise NoModel


class Kind(Enum):
    OWN = "own"  # of the template: an attribute, an optional input, a near miss
    FORM = "form"  # of any graph: a dtype, a rank, where an operand comes from
    RARE = "rare"  # a form that only mixed models take


class Offer(NamedTuple):
    topic: str  # At most one offer of each topic is taken.
    kind: Kind
    operand: str | None  # the one that it is about
    is_mode: bool = False  # Its options include words, which select an algorithm or a layout.


class Choices:
    """The labels that were `taken` for one model, and all that its template has offered so far."""

    def __init__(self, taken: Sequence[str]) -> None:
        self.taken = sorted(taken)
        self.offers: dict[str, Offer] = {}  # by label
        # What the template asks of `covering`: to try these labels with each of its own choices,
        # and to try these combinations.
        self.crossed: set[str] = set()
        self.combinations: list[tuple[str, ...]] = []

    def among(self, offer: Offer, options: Mapping[str, _T]) -> _T:
        """Returns the one of `options` whose label was taken, or else the first."""
        default, *others = options
        self.offers.update(dict.fromkeys(others, offer))
        chosen = [label for label in others if label in self.taken]
        require(len(chosen) <= 1)
        if chosen:
            return options[chosen[0]]
        return options[default]

    def check_all_were_offered(self) -> None:
        require(self.offers.keys() >= set(self.taken))


def label_of(value: Any) -> str:
    """Spells `value` so that it is safe in a file's name, in a pattern and in a shell."""
    if isinstance(value, (list, tuple)):
        return "x".join(map(label_of, value)) or "empty"
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text.replace("-", "m").replace("+", "")


class Variant(NamedTuple):
    """What a template gives for some choices."""

    choices: Choices
    content: Any


# Builds the variant that takes these labels, or raises NoModel.
Make = Callable[[Sequence[str]], Variant]


def _tried(make: Make, labels: Sequence[str]) -> Variant | None:
    try:
        return make(labels)
    except NoModel:
        return None


def covering(make: Make, crosses_forms: bool) -> Iterator[Variant]:
    """Yields the default, each choice alone, and the pairs that are likely to matter together.

    Such a pair is a choice and one that only it opens up, or two choices about one operand, or
    two modes, or float16 and one of the template's own choices. With `crosses_forms`, float16 is
    paired with every choice. The template may ask for more: see `Choices`.
    """
    default = make([])
    yield default
    offers = {}
    for label, offer in default.choices.offers.items():
        if offer.kind is not Kind.RARE:
            offers[label] = offer

    pairs: list[tuple[str, ...]] = []
    for label in offers:
        single = _tried(make, [label])
        if single is None:
            continue
        yield single
        for opened_label, offer in single.choices.offers.items():
            if opened_label not in offers and offer.kind is Kind.OWN:
                pairs.append((label, opened_label))

    crossed = default.choices.crossed
    for pair in combinations(offers, 2):
        first, second = offers[pair[0]], offers[pair[1]]
        has_own_choice = Kind.OWN in (first.kind, second.kind)
        is_crossed = _CROSSED in pair and (crosses_forms or has_own_choice)
        is_asked_for = (pair[0] in crossed and second.kind is Kind.OWN) or (
            pair[1] in crossed and first.kind is Kind.OWN
        )
        share_an_operand = first.operand is not None and first.operand == second.operand
        is_related = share_an_operand or (first.is_mode and second.is_mode)
        if first.topic != second.topic and (is_crossed or is_asked_for or is_related):
            pairs.append(pair)

    for labels in [*pairs, *default.choices.combinations]:
        variant = _tried(make, labels)
        if variant is not None:
            yield variant


def mixed(make: Make, random: Any, size: int) -> Variant:
    """Draws up to `size` choices, each from those that the ones before it leave open."""
    variant = make([])
    for _ in range(2 * size):
        taken = variant.choices.taken
        offers = variant.choices.offers
        settled = {offers[label].topic for label in taken}
        # By topic first, or the dozen dtypes would crowd out all else.
        topics = sorted({offer.topic for offer in offers.values()} - settled)
        if len(taken) == size or not topics:
            break
        topic = topics[random.randint(len(topics))]
        labels = sorted(label for label, offer in offers.items() if offer.topic == topic)
        drawn = labels[random.randint(len(labels))]
        variant = _tried(make, [*taken, drawn]) or variant
    return variant

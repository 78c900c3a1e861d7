"""What a regression is about: its operator or pattern, its dtype, and its smallest model."""

from collections.abc import Sequence
from typing import NamedTuple

from zoowatch.zoo.analysis.verdicts.operators import (
    is_generated,
    meaningful_operators,
    operators_named_by_all,
)
from zoowatch.zoo.records.results import Result

_MOST_NAMES = 3  # A fault that hits more operators or dtypes is about none of them.
_USUAL_DTYPE = "float32"
_HELPER_DTYPES = {"bool", "int32", "int64"}  # Beside another, they are masks, sizes and indices.


class Subject(NamedTuple):
    topics: list[str]  # operators, or the names of generated patterns
    dtypes: list[str]
    model: str

    @property
    def topic(self) -> str:
        """The subject without its model, as in "Clip on float16". It may be empty."""
        parts = [", ".join(names) for names in (self.topics, self.dtypes) if names]
        return " on ".join(parts)

    def __str__(self) -> str:
        if self.topic in ("", self.model):
            return self.model
        return f"{self.topic} ({self.model})"


def subject_of(failing: Sequence[Result], model: str) -> Subject:
    """Say what the `failing` results are about. `model` is the one that stands for them."""
    topics = _topics(failing)
    # That one whole network has some dtype in it says nothing of its failure.
    is_one_network = not topics and len({result.model for result in failing}) == 1
    return Subject(topics, [] if is_one_network else _dtypes(failing), model)


def _topics(failing: Sequence[Result]) -> list[str]:
    """Name what the failures blame, or else what the models were made to test.

    A pattern or a network that has one of the operators already named adds nothing.
    """
    if blamed := operators_named_by_all(failing):
        return blamed[:_MOST_NAMES]
    topics: list[str] = []
    for result in failing:
        operators = meaningful_operators(result)
        if operators.intersection(topics):
            continue
        is_pattern = is_generated(result) and "operator" not in (result.tags or ())
        if len(operators) == 1 and not is_pattern:
            topic = operators.pop()
        elif is_generated(result):
            topic = result.model.partition("-")[0]
        else:
            continue
        if topic not in topics:
            topics.append(topic)
        if len(topics) > _MOST_NAMES:
            return []
    return topics


def _dtypes(failing: Sequence[Result]) -> list[str]:
    """Name the models' dtypes, if no model that fails is of the usual one."""
    of_each = []
    for result in failing:
        dtypes = {"string" if name == "object" else name for name in result.dtypes or ()}
        unusual = (dtypes - _HELPER_DTYPES or dtypes) - {_USUAL_DTYPE}
        if not unusual:
            return []
        of_each.append(unusual)
    dtypes = set.intersection(*of_each) or set.union(*of_each)
    return sorted(dtypes) if len(dtypes) <= _MOST_NAMES else []

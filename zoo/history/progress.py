"""How much of the zoo a build has run."""

from dataclasses import dataclass

from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count


@dataclass(frozen=True)
class Progress:
    build: str  # its label
    tested: int
    expected: int

    @property
    def is_whole(self) -> bool:
        return self.tested == self.expected

    def __str__(self) -> str:
        jobs = count(self.expected, "job")
        return f"{abbreviate(self.build)} has results for {self.tested:,} of the zoo's {jobs}."

"""What a job of a language model has shown of its tokens."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TokenCounts:
    model: str
    build: str
    pipeline: str
    target: str
    phase: str  # "prefill" or "decode"
    same: int  # places at which it chose the reference's next token
    near_ties: int
    other: int
    ms: float | None  # of one call: to the first token, or for each later one

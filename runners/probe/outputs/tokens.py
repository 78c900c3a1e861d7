"""Counts the places at which a language model chooses the reference's next token."""

from __future__ import annotations

from typing import Any

import numpy as np

from zoowatch_probe.facts import Phase
from zoowatch_probe.protocol import Tokens


def count_tokens(
    phase: Phase, actual: list[Any], expected: list[Any], allowed: list[Any]
) -> Tokens | None:
    """Compare the tokens that the `actual` and the `expected` logits of each data set choose.

    Another token is a near tie if the errors that are `allowed` in the two logits could close the
    gap between them. Logits of the wrong shape choose nothing, and give None.
    """
    tokens = Tokens(phase=phase, same=0, near_ties=0, other=0)
    for got, want, bounds in zip(actual, expected, allowed):
        if got.shape != want.shape:
            return None
        rows = [
            array.astype(np.float64).reshape(-1, want.shape[-1]) for array in (got, want, bounds)
        ]
        for got_row, want_row, bound_row in zip(*rows):
            chosen = got_row.argmax()
            best = want_row.argmax()
            if np.isnan(got_row[chosen]):
                tokens["other"] += 1
            elif chosen == best:
                tokens["same"] += 1
            elif want_row[best] - want_row[chosen] <= bound_row[best] + bound_row[chosen]:
                tokens["near_ties"] += 1
            else:
                tokens["other"] += 1
    return tokens

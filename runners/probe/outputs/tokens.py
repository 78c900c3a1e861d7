"""Counts the places at which a language model chooses the reference's next token.

The counts are for people to read. Only the logits decide the verdict.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from zoowatch_probe.facts import Phase
from zoowatch_probe.protocol import Tokens

_NEAR = 2  # spreads, in each of the two logits


def count_tokens(
    phase: Phase, actual: list[Any], expected: list[Any], spreads: list[Any]
) -> Tokens | None:
    """Compare the tokens that the `actual` and the `expected` logits of each data set choose.

    `spreads` are the errors that rounding typically gives each logit. Another token is a near tie
    if a little more than that would close its gap. Logits of the wrong shape give None.
    """
    tokens = Tokens(phase=phase, same=0, near_ties=0, other=0)
    for got, want, spread in zip(actual, expected, spreads):
        if got.shape != want.shape:
            return None
        for got_row, want_row, spread_row in zip(_rows(got), _rows(want), _rows(spread)):
            chosen = got_row.argmax()
            best = want_row.argmax()
            gap = want_row[best] - want_row[chosen]
            if np.isnan(got_row[chosen]):
                tokens["other"] += 1
            elif chosen == best:
                tokens["same"] += 1
            elif gap <= _NEAR * (spread_row[best] + spread_row[chosen]):
                tokens["near_ties"] += 1
            else:
                tokens["other"] += 1
    return tokens


def _rows(logits: Any) -> Any:
    return logits.astype(np.float64).reshape(-1, logits.shape[-1])

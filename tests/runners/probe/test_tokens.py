import numpy as np

from zoowatch_probe.facts import Phase
from zoowatch_probe.outputs.tokens import count_tokens

EXPECTED = np.array([[[5, 1, 0], [5, 4.9, 0], [5, 4, 0], [5, 1, 0]]])
SPREAD = np.full(EXPECTED.shape, 0.05)


def test_another_token_is_a_near_tie_only_where_rounding_could_close_its_gap():
    actual = np.array([[[5, 1, 0], [4.9, 5, 0], [4, 5, 0], [np.nan, 1, 0]]])
    counts = count_tokens(Phase.DECODE, [actual, EXPECTED], [EXPECTED] * 2, [SPREAD] * 2)
    assert counts == {"phase": "decode", "same": 5, "near_ties": 1, "other": 2}


def test_logits_of_another_shape_have_no_tokens():
    assert count_tokens(Phase.PREFILL, [EXPECTED[:, -1]], [EXPECTED], [SPREAD]) is None

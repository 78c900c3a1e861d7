"""Operators on strings."""

from __future__ import annotations

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch
from ..values import integers_as


@recipe("StringConcat")
def concat(s: Sketch) -> Call:
    shape = s.shape(2, least=1, empty=False)
    return call(s.data("x", shape), s.data("y", shape[-1:] if s.flag("broadcast") else shape))


@recipe("StringSplit")
def split(s: Sketch) -> Call:
    x = s.data("x", s.shape(2, least=1, empty=False))
    return call(x, delimiter=s.pick("delimiter", None, "e"), maxsplit=s.pick("maxsplit", None, 1))


@recipe("RegexFullMatch")
def match(s: Sketch) -> Call:
    return call(s.data("x", s.shape(2, least=1, empty=False)), pattern="[a-f].*")


@recipe("StringNormalizer")
def normalizer(s: Sketch) -> Call:
    return call(
        s.data("x", s.named("x", row=(6,), matrix=(1, 6))),
        locale="C",  # The only one that every machine has.
        stopwords=["bee", "fox"] if s.flag("stopwords") else None,
        case_change_action=s.pick("case_change_action", None, "LOWER", "UPPER"),
    )


@recipe("TfIdfVectorizer")
def tf_idf(s: Sketch) -> Call:
    tokens = np.array([1, 2, 3, 1, 2, 2])
    pool = np.array([1, 2, 1, 2, 2, 3])
    if s.flag("batch"):
        tokens = np.stack([tokens, tokens[::-1]])
    is_text = s.dtype == "object"
    return call(
        s.fed("x", integers_as(tokens, s.dtype)),
        mode=s.pick("mode", "TF", "IDF", "TFIDF"),
        min_gram_length=s.pick("min_gram_length", 1, 2),
        max_gram_length=2,
        max_skip_count=s.pick("max_skip_count", 0, 2),
        ngram_counts=[0, 2],
        ngram_indexes=[0, 1, 2, 3],
        weights=[0.5, 1.0, 2.0, 3.0],
        pool_int64s=None if is_text else pool,
        pool_strings=pool.astype(str) if is_text else None,
    )

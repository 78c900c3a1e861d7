import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoowatch.zoo.records.specs import Spec, parse_spec
from zoowatch.zoo.support.errors import UserError


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("tvm@v0.26.0", Spec("tvm", "release", "0.26.0")),
        ("tvm@installed", Spec("tvm", "installed")),
        ("tvm@0.25.0..0.27.0", Spec("tvm", "release", "0.25.0", "0.27.0")),
        ("acme@git:main@{1}", Spec("acme", "git", "main@{1}")),
        ("acme@git:A..B~2", Spec("acme", "git", "A", "B~2")),
    ],
)
def test_forms(text, spec):
    assert parse_spec(text) == spec


@pytest.mark.parametrize(
    "text", ["tvm", "@1", "tvm@", "tvm@main", "tvm@2..1", "tvm@1..", "tvm@git:--all"]
)
def test_refusals(text):
    with pytest.raises(UserError):
        parse_spec(text)


@given(st.lists(st.sampled_from(["a", "@", "git:", "..", ".", "1", "v", "rc", "installed", "-"])))
def test_any_text_is_refused_or_round_trips(parts):
    try:
        spec = parse_spec("a@" + "".join(parts))
    except UserError:
        return
    assert parse_spec(str(spec)) == spec


@given(st.text(), st.sampled_from(["", "a@", "a@git:", "a@1..", "a@" + "9" * 5000]))
def test_no_text_raises_anything_but_a_usage_error(text, start):
    with contextlib.suppress(UserError):
        assert str(parse_spec(start + text)).isprintable()


@pytest.mark.parametrize(
    ("text", "label", "expected"),
    [
        ("tvm@0.26", "tvm@0.26.0", True),
        ("tvm@0.25.0", "tvm@0.25.0.post1", False),
        ("tvm@git:abc1234", "tvm@git:abc1234def", True),
        ("acme@0.26.0", "tvm@0.26.0", False),
        ("torch@2.13.0", "torch@2.13.0+cpu", True),
        ("torch@2.13.0+cpu", "torch@2.13.0", False),
        ("torch@2.13.0+cpu", "torch@2.13.0+cu130", False),
    ],
)
def test_a_spec_names_a_stored_build_by_its_version_and_not_its_letters(text, label, expected):
    assert parse_spec(text).names(label) is expected

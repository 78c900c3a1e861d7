"""Finds the function to run in StableHLO text. repro.py has a copy of this file's code."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from zoowatch_probe.formats.mlir_types import Tensor, tensor_of
from zoowatch_probe.formats.reader import NoReference

_MAIN = re.compile(r"func\.func (?:public )?@main\((.*?)\)\s*->(.*?)\{\s*\n", re.DOTALL)
# Anywhere but in a string.
_COMMENT = re.compile(r'[ \t]*//[^"\n]*$', re.MULTILINE)
# Strings, attributes and locations, from the innermost outwards.
_ASIDE = re.compile(r'"[^"\n]*"|\{[^{}"]*\}|loc\([^()"]*\)')
_TYPE = re.compile(r"tensor<(?:[^<>]|<[^<>]*>)*>")
# An operation starts a line, or follows its results. An attribute's name is followed by "=".
_DIALECT = re.compile(r'(?:^|%[\w:]+ =)[ \t]*"?([a-z_]\w*)\.[\w.]+(?![\w.]|"? *=)', re.MULTILINE)
# CHLO is StableHLO's own set of composite operators, such as erf.
_DIALECTS = {"builtin", "func", "stablehlo", "chlo"}


class OtherDialect(NoReference):
    """The MLIR text is not plain StableHLO."""


class Module(NamedTuple):
    text: str  # in which the function to run is `main`
    arguments: list[Tensor]
    results: list[Tensor]


def read_module(path: Path, function: str | None = None) -> Module:
    """Read the file at `path`, for running its `function`, or else its `main`.

    Raises OtherDialect, or NoReference for a function that takes or gives more than fixed tensors.
    """
    text = _COMMENT.sub("", path.read_text("utf-8-sig", errors="replace"))
    if function not in (None, "main"):
        text = re.sub(r"@main(?![\w$.])", "@main.aside", text)
        text = re.sub(rf"@{re.escape(str(function))}(?![\w$.])", "@main", text)
    main = _MAIN.search(text)
    if not main or "!quant." in text or not _DIALECTS.issuperset(_DIALECT.findall(text)):
        raise OtherDialect("the file is not plain StableHLO with a function to run")
    return Module(text, _tensors_in(main[1]), _tensors_in(main[2]))


def _tensors_in(text: str) -> list[Tensor]:
    """Return the types in `text`, which lists a function's parameters or its results."""
    removed = 1
    while removed:
        text, removed = _ASIDE.subn("", text)
    refusal = "zoowatch runs StableHLO only as a function of tensors with fixed sizes"
    other_types = re.sub(r"%\w+|attributes|[\s:,()]", "", _TYPE.sub("", text))
    if other_types:
        raise NoReference(refusal)
    tensors = []
    for mlir_type in _TYPE.findall(text):
        tensor = tensor_of(mlir_type)
        if tensor is None or "" in tensor.shape:
            raise NoReference(refusal)
        tensors.append(tensor)
    return tensors

"""Keeps an exception in the probe's own code from being blamed on the compiler."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

from zoowatch_probe.outputs.compare import Mismatch

_T = TypeVar("_T")


class OurFault(Exception):
    """Carries a fault of our own past the handler that blames the compiler."""


def ours(function: Callable[..., _T], *arguments: Any) -> _T:
    """Call `function`, which is ours. Any exception but a Mismatch becomes an OurFault."""
    try:
        return function(*arguments)
    except Mismatch:
        raise
    except Exception as error:
        raise OurFault(error) from None

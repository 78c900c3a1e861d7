"""Lets a generator skip the models that nobody has asked for."""

from __future__ import annotations


def may_start_with(part: str, prefix: str) -> bool:
    """Say whether a name that starts with `part` can also start with `prefix`."""
    return part.startswith(prefix) or prefix.startswith(part)

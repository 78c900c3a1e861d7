"""Tells where an exception came from, and which others it replaced."""

from __future__ import annotations

import traceback
from types import FrameType

_LONGEST_REASON = 2_000


def frames_of(error: BaseException) -> list[FrameType]:
    """Return the frames that `error` came through, and those of its cause and its context."""
    frames = []
    for link in filter(None, [error, error.__cause__, error.__context__]):
        frames += [frame for frame, _ in traceback.walk_tb(link.__traceback__)]
    return frames


def with_causes(error: BaseException) -> list[BaseException]:
    """Return `error` and those that `raise ... from` replaced by it, but none merely handled."""
    links = [error]
    while links[-1].__suppress_context__:
        earlier = links[-1].__cause__ or links[-1].__context__
        if earlier is None or any(earlier is link for link in links):
            break
        links.append(earlier)
    return links


def is_copy(error: BaseException, original: BaseException) -> bool:
    """Tell whether `error` may be what native code made of `original`."""
    original_text = str(original).strip() or type(original).__name__
    return original_text in f"{type(error).__name__} {error}"


def reason_of(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()[:_LONGEST_REASON]

"""The ways in which a test does not pass, beyond an exception of its own."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

from zoowatch_probe.adapter import Skip
from zoowatch_probe.facts import Cause

# What pytest raises for a plugin, option, setting, fixture, hook or marker that it does not know.
# They are known by name, as not every pytest exports them.
_UNKNOWN_TO_PYTEST = (
    "UsageError",
    "FixtureLookupError",
    "PluginValidationError",
    "PytestConfigWarning",
    "PytestUnknownMarkWarning",
)
# For these it has only `pytest.fail`.
_SAID_BY_PYTEST = ("not found in `markers`", "async def functions are not natively supported")

_REMEDY = (
    "If the build lacks a package or a pytest plugin for this, add it to `requires` in "
    "[compilers.NAME], or install it in an installed build."
)


class NoSuchTest(Skip):
    def __init__(self) -> None:
        super().__init__("This build has no such test.", cause=Cause.NO_SUCH_TEST)


class SkippedTest(Skip):
    def __init__(self, reason: str) -> None:
        super().__init__(reason, cause=Cause.SKIPPED_TEST)


class PytestFailure(Exception):
    """A failure in pytest's words, and not in those of an exception of the test."""

    def __init__(self, message: str, cause: Cause | None = None) -> None:
        super().__init__(message)
        self.cause = cause


def failure_of_session(error: BaseException) -> PytestFailure:
    """Return the failure of a job whose tests did not fail, and whose session ended in `error`."""
    text = str(error) if isinstance(error, PytestFailure) else f"{type(error).__name__}: {error}"
    failure = PytestFailure(f"At the end of the session: {text}")
    failure.__cause__ = error
    return failure


@contextmanager
def noting_lacking_packages() -> Iterator[None]:
    """Give a cause and a remedy to a failure in the block that a package may mend.

    pytest cannot tell a misspelt option or a deleted module from one that is not installed. So
    this is a failure like any other, but one that leaves no verdict if both builds have it.
    """
    try:
        yield
    except BaseException as error:
        if not _may_lack_a_package(error):
            raise
        message = f"{type(error).__name__}: {_text_of(error)}\n{_REMEDY}"
        raise PytestFailure(message, Cause.MAY_LACK_PACKAGE) from error


def _may_lack_a_package(error: BaseException) -> bool:
    if isinstance(error, ModuleNotFoundError):
        return "." not in str(error.name)  # Otherwise the package is there, and has lost a module.
    if isinstance(error, ImportError) and error.__cause__:  # As pytest 8 reports a plugin.
        return _may_lack_a_package(error.__cause__)
    kind = type(error).__name__
    if kind == "Failed":
        return any(words in str(error) for words in _SAID_BY_PYTEST)
    return kind in _UNKNOWN_TO_PYTEST


def _text_of(error: BaseException) -> str:
    if type(error).__name__ == "FixtureLookupError":
        return str(error.formatrepr().errorstring).partition("\n")[0]  # type: ignore[attr-defined]
    # A bad option comes after a line on pytest's usage.
    lines = str(error).strip().splitlines()
    return "\n".join(line for line in lines if not line.startswith("usage: "))

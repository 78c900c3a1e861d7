"""Tells an exception of the probe's own from one of the compiler's, by the frame that raised it.

A doubt goes against us. A job that we wrongly call untested costs a verdict, but a failure of ours
that passes for the compiler's is the same on every build, and so hides all that comes after it.
"""

from __future__ import annotations

import dis
import sys
import sysconfig
from pathlib import Path
from types import TracebackType

from zoowatch_probe.adapter import Adapter, Missing, Skip
from zoowatch_probe.error_chains import with_causes

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# It only loads what a pipeline names, so what fails there is the build or the user's code.
_LOADER = "zoowatch_probe.factories"


def is_ours(error: BaseException) -> bool:
    """Tell whether our own code raised `error`, or what the compiler wrapped in it, by accident."""
    return any(map(_is_our_accident, with_causes(error)))


def raise_unless_the_compilers(error: BaseException) -> None:
    """Let `error` end the job, where a handler would otherwise draw a conclusion from it."""
    if isinstance(error, (Missing, Skip)) or is_ours(error):
        raise error


def lacked_package(error: BaseException, adapter: Adapter) -> str | None:
    """Return the package that the probe or `adapter` failed to import, if `error` says so."""
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return None
    package = error.name.partition(".")[0]
    if package == getattr(adapter, "module", "").partition(".")[0]:
        return None
    place = _place_of(error)
    is_in_adapter = place is not None and _module_at(place) == type(adapter).__module__
    if is_in_adapter or is_ours(error):
        return package
    return None


def _is_our_accident(error: BaseException) -> bool:
    # A compiler's native code has no frame, but its exception's class gives it away.
    if not _is_common(type(error).__module__):
        return False
    place = _place_of(error)
    if place is None:
        return False
    module = _module_at(place)
    if not module.startswith("zoowatch_probe.") or module == _LOADER:
        return False
    # With a `raise` statement, an adapter reports what it has seen the compiler do.
    instruction = dis.opname[place.tb_frame.f_code.co_code[place.tb_lasti]]
    return instruction != "RAISE_VARARGS" or isinstance(error, AssertionError)


def _place_of(error: BaseException) -> TracebackType | None:
    """Return the innermost entry of `error`'s traceback that is outside Python and NumPy."""
    place = None
    entry = error.__traceback__
    while entry:
        if not _is_common(_module_at(entry)):
            place = entry
        entry = entry.tb_next
    return place


def _module_at(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__", ""))


def _is_common(module: str) -> bool:
    """Tell whether `module` is Python's or NumPy's. Those raise on behalf of their caller."""
    package = module.partition(".")[0]
    if package == "numpy" or package in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    if not file or "site-packages" in Path(file).parts:
        return False
    return Path(_STANDARD_LIBRARY) in Path(file).parents

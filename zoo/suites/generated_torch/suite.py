"""The generators of the suite's single calls. There are several, so that they run side by side."""

from __future__ import annotations

import gc
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Iterable, Iterator

import torch

from ..parts import may_start_with
from . import holdings, indexing, recurrent, sizes, sparse, subjects
from .choosing import Subject, cases_of
from .forms import Case, write_cases

_SUITE = "torch."
_FUNCTIONAL = "nn.functional."
# Each family is a tag, and the start of its models' names.
_OWN_FAMILIES = {
    "indexing": indexing.cases,
    "sizes": sizes.cases,
    "held": holdings.cases,
    "sparse_layout": sparse.cases,
}
_NO_FUNCTIONS = tuple(f"{_SUITE}{family}." for family in ["nn", "graph", *_OWN_FAMILIES])


def _wanted_by(prefix: str) -> subjects.Wanted:
    return lambda name: may_start_with(f"{_SUITE}{name}-", prefix)


def _write(
    folder: Path, cases: Iterable[tuple[str, Case]], family: str, prefix: str
) -> dict[str, Any]:
    torch.set_num_threads(1)
    named = ((_SUITE + subject, case) for subject, case in cases)
    return write_cases(folder, named, family, prefix)


def _cases(chosen: Iterable[Subject]) -> Iterator[tuple[str, Case]]:
    for subject in chosen:
        gc.freeze()  # Else each collection would walk the whole database.
        for number, case in enumerate(cases_of(subject)):
            yield subject.name, case._replace(is_core=subject.is_common and number == 0)


def _functions(is_functional: bool, folder: Path, prefix: str = "") -> dict[str, Any]:
    """Writes the models of the functions in torch.nn.functional, or else those of all others."""
    if is_functional:
        is_needed = may_start_with(_SUITE + _FUNCTIONAL, prefix)
    else:
        is_needed = may_start_with(_SUITE, prefix) and not prefix.startswith(_NO_FUNCTIONS)
    if not is_needed:  # Loading the database takes seconds.
        return {}

    def is_wanted(name: str) -> bool:
        return name.startswith(_FUNCTIONAL) == is_functional and _wanted_by(prefix)(name)

    chosen = chain(subjects.functions(is_wanted), subjects.unlisted_functions(is_wanted))
    return _write(folder, _cases(chosen), "operator", prefix)


tensor_functions = partial(_functions, False)
network_functions = partial(_functions, True)


def modules(folder: Path, prefix: str = "") -> dict[str, Any]:
    if not may_start_with(f"{_SUITE}nn.", prefix) or prefix.startswith(_SUITE + _FUNCTIONAL):
        return {}
    # A few also take the path of a user's program, which the compiler decomposes.
    cases = (
        (name, case._replace(is_left_to_compiler=case.is_core))
        for name, case in _cases(subjects.modules(_wanted_by(prefix)))
    )
    return _write(folder, chain(cases, recurrent.cases(_wanted_by(prefix))), "module", prefix)


def own_cases(folder: Path, prefix: str = "") -> dict[str, Any]:
    """Writes the models of the families that the database has no samples for."""
    settings = {}
    for family, cases in _OWN_FAMILIES.items():
        settings.update(_write(folder, cases(_wanted_by(prefix)), family, prefix))
    return settings

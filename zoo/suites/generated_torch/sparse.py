"""Tensors that turn sparse inside a graph, and what can read them there.

A .pt2 file cannot hold a sparse weight, and a job's inputs and outputs are dense. PyTorch exports
no layout but COO.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Iterator

import torch

from .calls import Call, attempt
from .forms import Case
from .subjects import Wanted, seed_for, uniform

_SUBJECT = "sparse_layout.coo"
_SHAPE = (4, 4)
_READERS: dict[str, Callable[[Any, Any], Any]] = {
    "to_dense": lambda sparse, dense: sparse.to_dense() + dense,
    "add": lambda sparse, dense: dense + sparse,
    "mm": torch.mm,
    "sparse_mm": torch.sparse.mm,
    "addmm": lambda sparse, dense: torch.addmm(dense, sparse, dense),
}


def _read(reader: str, x: Any, dense: Any) -> Any:
    return _READERS[reader](x.relu().to_sparse(), dense)


def cases(is_wanted: Wanted) -> Iterator[tuple[str, Case]]:
    """Yields the cases, each with its subject's name, if that is wanted."""
    if not is_wanted(_SUBJECT):
        return
    seed_for(_SUBJECT)
    for reader in _READERS:
        call = Call(reader, partial(_read, reader), [uniform(_SHAPE), uniform(_SHAPE)])
        if trial := attempt(call):
            yield _SUBJECT, Case(trial, is_decomposed=False)

"""Writes a call in its forms: whole, as torch.export gives it, and decomposed.

A whole program's name has no ending. `-decomposed` is what `run_decompositions` makes of it.
`-as_saved` and `-weights_kept` are whole too: the compiler decomposes the one, and keeps the
other's weights as parameters. A program that does not give the outputs of its call is left out.
"""

from __future__ import annotations

import contextlib
import logging
import warnings
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence
from unittest import mock

import torch
from torch.export import exported_program

from ..parts import may_start_with
from . import writing
from .calls import CallModule, Trial, tensors_in
from .open_results import has_no_fixed_values

_TOGETHER = 200  # programs that wait to be decomposed


class Case(NamedTuple):
    """A call that becomes a model in each form in which it has another graph."""

    trial: Trial
    later: Trial | None = None  # a second call. The axes in which it differs are dynamic.
    dynamic_shapes: Sequence[Any] | None = None  # for axes with bounds or formulas
    first_output_only: bool = False
    # If it has just one graph, it is written whatever these say.
    is_whole: bool = True
    is_decomposed: bool = True
    # It also takes the paths of a user's network: the compiler decomposes it, or keeps its weights.
    is_left_to_compiler: bool = False
    is_core: bool = False  # A slow compiler has time for it.


class _Exported(NamedTuple):
    name: str
    case: Case
    program: Any


def write_cases(
    folder: Path, cases: Iterable[tuple[str, Case]], family: str, prefix: str
) -> dict[str, Any]:
    """Writes the models of `cases` into `folder`, and returns their settings by name.

    Each case comes with the start of its name. One that PyTorch cannot export is left out.
    """
    settings: dict[str, Any] = {}
    waiting: list[_Exported] = []

    def write(exported: _Exported, ending: str, form: str) -> None:
        name = exported.name + ending
        with contextlib.suppress(torch._export.serde.serialize.SerializeError):
            settings[name] = _write(folder, exported._replace(name=name), [family, form])

    def write_decomposed() -> None:
        with quick_decomposition() as decomposed:
            results = [_changed_by(decomposed, exported) for exported in waiting]
        for exported, result in zip(waiting, results):
            is_other = result is not None and _operators(result) != _operators(exported)
            if exported.case.is_whole or not is_other:
                write(exported, "", "whole")
            if result and is_other and _computes_its_call(result):
                write(result, "-decomposed", "decomposed")
        waiting.clear()

    with _quietly():
        for start, case in cases:
            name = f"{start}-{case.trial.call.label}"
            if case.first_output_only:
                name += "-output0"
            if not may_start_with(name, prefix):
                continue
            exported = _export(name, case)
            if exported is None:
                continue
            if case.is_left_to_compiler:
                write(exported, "-as_saved", "as-saved")
                write(exported, "-weights_kept", "weights-kept")
            if case.is_decomposed and _may_decompose(exported.program):
                waiting.append(exported)
            else:
                write(exported, "", "whole")
            if len(waiting) >= _TOGETHER:
                write_decomposed()
        if waiting:
            write_decomposed()
    return settings


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silences PyTorch, which reports at length on each call that it refuses."""
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)


def _export(name: str, case: Case) -> _Exported | None:
    call = case.trial.call
    shapes = case.dynamic_shapes
    if case.later and not shapes:
        shapes = list(map(_axes_that_differ, call.tensors, case.later.call.tensors))
    try:
        program = writing.export(CallModule(call, case.first_output_only), call.tensors, shapes)
    except Exception:
        return None
    exported = _Exported(name, case, program)
    return exported if _computes_its_call(exported) else None


def _axes_that_differ(tensor: Any, other: Any) -> dict[int, Any]:
    axes = [axis for axis in range(tensor.ndim) if tensor.shape[axis] != other.shape[axis]]
    return dict.fromkeys(axes, torch.export.Dim.AUTO)


def _declares_its_outputs(exported: _Exported) -> bool:
    """Says whether the shapes and dtypes that PyTorch inferred are those that it computes."""
    program = exported.program
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    for name, output in zip(program.graph_signature.user_outputs, exported.case.trial.outputs):
        declared = values.get(name)
        if declared is None or (declared.dtype, declared.ndim) != (output.dtype, output.ndim):
            return False
        for size, real_size in zip(declared.shape, output.shape):
            if isinstance(size, int) and size != real_size:
                return False
    return True


def _computes_its_call(exported: _Exported) -> bool:
    """Says whether the program takes the inputs of each call, and gives that call's outputs."""
    case = exported.case
    if has_no_fixed_values(case.trial):
        return True
    try:
        module = exported.program.module()
        for trial in filter(None, [case.trial, case.later]):
            copies = [tensor.detach().contiguous().clone() for tensor in trial.call.tensors]
            for output, expected in zip(tensors_in(module(*copies)), trial.outputs):
                torch.testing.assert_close(output, expected, rtol=0.05, atol=0.05)
    except Exception:
        return False
    return _declares_its_outputs(exported)


def _write(folder: Path, exported: _Exported, tags: list[str]) -> dict[str, Any]:
    case = exported.case
    if case.is_core:
        tags = [*tags, "core"]
    later_calls = [case.later.call.tensors] if case.later else []
    settings = writing.write(
        folder, exported.name, exported.program, tags, later_calls, decompose="as-saved" in tags
    )
    if "weights-kept" in tags:
        settings["keep_weights"] = True
    if has_no_fixed_values(case.trial):
        settings["run"] = False
    return settings


def _operators(exported: _Exported) -> list[Any]:
    return [node.target for node in exported.program.graph.nodes if node.op == "call_function"]


@lru_cache(maxsize=None)
def _decompositions() -> dict[Any, Any]:
    return dict(torch.export.default_decompositions().materialize())


def _may_decompose(program: Any) -> bool:
    for node in program.graph.nodes:
        if isinstance(node.target, torch._ops.OpOverload):
            is_composite = node.target.has_kernel_for_dispatch_key("CompositeImplicitAutograd")
            if node.target in _decompositions() or is_composite or node.target._schema.is_mutable:
                return True
    return False


def _changed_by(change: Callable[[Any], Any], exported: _Exported) -> _Exported | None:
    try:
        return exported._replace(program=change(exported.program))
    except Exception:
        return None


@contextlib.contextmanager
def quick_decomposition() -> Iterator[Callable[[Any], Any]]:
    """Yields a function that does what `writing.decomposed` does, in a fifth of the time.

    `run_decompositions` spends the rest on overriding a thousand kernels, which is done here once
    for many programs. That takes private functions of the one release that the suite requires.
    """
    table = dict(_decompositions())
    composite, others = exported_program._split_decomp_table_to_cia_and_python_decomp(table)
    name = "_override_composite_implicit_decomp"
    overridden = getattr(exported_program, name)(composite)
    with overridden, mock.patch.object(exported_program, name, contextlib.nullcontext):
        yield partial(
            exported_program._decompose_exported_program,
            cia_to_decomp=composite,
            python_decomp_table=others,
            joint_loss_index=None,
            decompose_custom_triton_ops=False,
        )

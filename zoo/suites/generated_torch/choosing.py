"""Decides which calls of one function become models.

The function's plainest sample is varied along one dimension at a time, so that what a compiler
cannot do along one does not hide what it gets wrong along another.
"""

from __future__ import annotations

import zlib
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence, TypeVar

import torch

from . import operands
from .arguments import other_arguments, with_defaults, with_other_output_sizes, without_dtype
from .calls import Call, Trial, attempt, is_operator_call
from .forms import Case
from .open_results import has_no_fixed_values, is_sound
from .variety import AXIS_NAMES, Variety

_MORE_SAMPLES = 3
_MORE_ARGUMENTS = 5
_Option = TypeVar("_Option")


class Subject(NamedTuple):
    """A function or a module, with samples of how it is called."""

    name: str
    samples: Sequence[Call]
    is_common: bool = True  # If not, its plainest sample is all that is tested.
    synonyms: Sequence[tuple[str, Callable[..., Any]]] = ()


def sound_trials(calls: Iterable[Call], as_operators: bool = False) -> Iterator[Trial]:
    for call in calls:
        trial = attempt(call, as_operators)
        if trial and is_sound(trial):
            yield trial


def _first(calls: Iterable[Call]) -> list[Trial]:
    """Returns the first of the alternative `calls` that can be judged, if there is one."""
    for trial in sound_trials(calls):
        if not has_no_fixed_values(trial):
            return [trial]
    return []


def _in_turn(subject: Subject, options: Sequence[_Option]) -> _Option:
    """Picks one of `options` by the subject's name, so that the suite has each of them."""
    return options[zlib.crc32(subject.name.encode()) % len(options)]


def _is_corner(trial: Trial) -> bool:
    """Says whether `trial` has so few values that it would show no wrong use of an argument."""
    tensors = trial.call.tensors
    if any(tensor.numel() == 0 for tensor in [*tensors, *trial.outputs]):
        return True
    return bool((tensors or trial.outputs)[0].numel() < 3)


def _plainness(trial: Trial) -> tuple[bool, ...]:
    """Returns a key by which the sample that is best to vary comes first."""
    shapes = [tensor.shape for tensor in trial.call.tensors] or [()]
    has_scalar = any(not shape for shape in shapes[1:])
    lacks_an_axis = len(shapes[0]) < max(2, *map(len, shapes))  # such as a convolution's batch
    return _is_corner(trial), has_scalar, lacks_an_axis, 1 in shapes[0]


def cases_of(subject: Subject) -> list[Case]:
    trials = list(sound_trials(subject.samples, as_operators=True))
    judged = [trial for trial in trials if not has_no_fixed_values(trial)]
    unjudged = sorted(filter(has_no_fixed_values, trials), key=_plainness)
    cases = [Case(trial) for trial in unjudged[:1]]
    # Among corners a random function has no values, and so no chance.
    if judged and not (unjudged and all(map(_is_corner, judged))):
        cases = _judged_cases(subject, judged) + cases
    if cases:
        cases += [Case(trial) for trial in sound_trials(without_dtype(cases[0].trial.call))]
    return cases


def _judged_cases(subject: Subject, judged: list[Trial]) -> list[Case]:
    base = min(judged, key=_plainness)
    sample = next(call for call in subject.samples if call.label == base.call.label)
    if base.is_pointwise:
        (base,) = _first([*operands.with_edges(base.call), base.call])
    if not subject.is_common or not base.outputs[0].numel():
        return [Case(base)]
    (base,) = _first([*with_defaults(base.call), base.call])

    variety = Variety()
    variety.add(base)
    plain = [trial for trial in judged if not _is_corner(trial)]
    samples = [base, *variety.choose(plain, 1 if base.is_pointwise else _MORE_SAMPLES)]
    chosen = samples + variety.choose(_with_other_arguments(samples), _MORE_ARGUMENTS)
    if not base.is_pointwise and not isinstance(base.call.function, torch.nn.Module):
        takes_an_axis = any(name in AXIS_NAMES for trial in chosen for name in trial.call.kwargs)
        chosen += variety.choose(_with_unit_axes(chosen), 2 if takes_an_axis else 1)
        unbatched = [call for trial in samples for call in operands.without_batch(trial.call)]
        chosen += variety.choose(_first(unbatched), 1)
        chosen += variety.choose(filter(_is_corner, judged), 1)
    cases = [Case(trial) for trial in chosen]
    if base.call.tensors:
        cases += [Case(trial, is_whole=False) for trial in _with_other_dtypes(subject, base)]
        cases += [Case(trial) for trial in _with_numbers(base)]
        cases += [Case(trial) for trial in _first(operands.with_non_finite_values(base.call))]
        cases += [Case(trial) for trial in sound_trials(with_other_output_sizes(base.call))]
        cases += _dynamic_cases(subject, samples)
    # Decomposed, these would be the same as the base.
    for trial in variety.choose(_respelled(subject, base, sample), 2):
        cases.append(Case(trial, is_decomposed=False))
    if len(base.outputs) > 1:
        cases = _with_first_outputs(cases)
    return cases


def _with_other_arguments(samples: list[Trial]) -> Iterator[Trial]:
    for sample in samples:
        for call in other_arguments(sample.call):
            for trial in _first([call]):
                if not _is_corner(trial):
                    yield trial


def _with_unit_axes(trials: list[Trial]) -> Iterator[Trial]:
    for trial in trials:
        tensors = trial.call.tensors
        for axis, size in enumerate(tensors[0].shape if tensors else ()):
            if size > 1:
                yield from _first(operands.resized(trial.call, axis, 1, f"axis{axis}_is_1"))


def _with_other_dtypes(subject: Subject, base: Trial) -> Iterator[Trial]:
    call = base.call
    if _only_moves_values(base):
        dtype = _in_turn(subject, [torch.int32, torch.bool, torch.float16, torch.int64])
        yield from _first(operands.in_dtype(call, dtype))
    else:
        yield from _with_each_kind_of_dtype(subject, call)
    first, *others = operands.data_positions(call)
    if others and is_operator_call(call):
        yield from _first(operands.in_dtype(call, torch.int32, only=first))
        yield from _first(operands.in_dtype(call, torch.float16, only=others[0]))


def _only_moves_values(trial: Trial) -> bool:
    """Says whether `trial` rearranges one tensor, which it does alike in every dtype."""
    first, *others = trial.call.tensors
    if trial.is_pointwise or others or trial.outputs[0].dtype != first.dtype:
        return False
    return bool(torch.isin(trial.outputs[0], first).all())


def _with_each_kind_of_dtype(subject: Subject, call: Call) -> Iterator[Trial]:
    integer = _in_turn(subject, [torch.int32, torch.int64, torch.int32, torch.uint8, torch.int8])
    yield from _first([*operands.in_dtype(call, integer), *operands.in_dtype(call, torch.int32)])
    other_float = _in_turn(subject, [torch.float16, torch.float64, torch.float16, torch.bfloat16])
    yield from _first(operands.in_dtype(call, other_float))
    # Order, truth and sums have a meaning of their own for bool. Other mathematics only casts it.
    for trial in _first(operands.in_dtype(call, torch.bool)):
        if not trial.outputs[0].is_floating_point():
            yield trial


def _with_numbers(base: Trial) -> Iterator[Trial]:
    """Yields trials with a number for a tensor, beside a tensor of either kind."""
    if not is_operator_call(base.call):
        return
    positions = operands.data_positions(base.call)
    last = positions[-1]
    yield from _first(operands.with_number(base.call, last, 2))
    if len(positions) > 1:
        yield from _first(operands.with_number(base.call, positions[0], 2))
    for number in (2, 1.5):
        calls: list[Call] = []
        for integral in operands.in_dtype(base.call, torch.int64):
            calls += operands.with_number(integral, last, number)
        yield from _first(calls)


def _respelled(subject: Subject, base: Trial, sample: Call) -> Iterator[Trial]:
    """Yields trials of the same computation under other names, which may be other operators."""
    yield from _first(operands.in_place(base.call))
    for name, function in subject.synonyms:
        yield from _first([sample.varied(f"as_{name}", function=function)])


def _dynamic_cases(subject: Subject, samples: list[Trial]) -> list[Case]:
    """Returns cases whose first or last axis is dynamic, with a second call at a larger size."""
    axes = [(0, "dynamic_first", samples[0])]
    if not samples[0].is_pointwise:
        if _in_turn(subject, [True, True, False]):
            axes.append((-1, "dynamic_last", samples[-1]))
    elif len(samples[0].call.tensors) == 1 and _in_turn(subject, range(7)) > 0:
        return []  # These all take their shape the same way.
    cases = []
    for axis, label, sample in axes:
        tensors = sample.call.tensors
        if not tensors or not tensors[0].ndim or tensors[0].shape[axis] < 2:
            continue
        for later in _first(operands.resized(sample.call, axis, tensors[0].shape[axis] + 2, label)):
            labelled = sample._replace(call=sample.call.varied(label))
            cases.append(Case(labelled, later=later))
    return cases


def _with_first_outputs(cases: list[Case]) -> list[Case]:
    """Has most of `cases` return only their first output, as most networks use no other."""
    changed = [cases[0]]
    for number, case in enumerate(cases):
        changed.append(case._replace(first_output_only=number % 3 != 2))
    return changed

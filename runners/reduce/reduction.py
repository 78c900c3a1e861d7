"""Shrinks a failing job: its data sets, its pipeline, and an ONNX model's nodes, ends and sizes.

A step is kept only if ONNX's checker and the reference accept the smaller model, the bad build
fails with the same signature, and any good build does as well as on the whole model. Wrong answers
share a signature, so without a good build a reduction can drift from one to another.

Candidates run side by side, and their results are not stored. None starts after the deadline.
"""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from onnx import numpy_helper

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.stream import Done, Task
from zoowatch.runners.reduce.onnx_parts import Part, Parts
from zoowatch.runners.reduce.shrinking import Shrinker
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.runners.sweep.executor import Executor, Variant
from zoowatch.runners.sweep.job_requests import facts_of
from zoowatch.runners.sweep.references import case_file, inner_values_call
from zoowatch.zoo.models.data_folders import DataSet
from zoowatch.zoo.models.model import Model, Source, identify
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch_probe.formats.cases import read_facts, read_sets
from zoowatch_probe.formats.onnx_files import load_onnx
from zoowatch_probe.protocol import Variation

# These settings name the whole model's inputs and outputs, so a part gets them empty.
_UNFITTING: dict[str, object] = {
    "inputs": {},
    "outputs": [],
    "shapes": {},
    "dims": {},
    "ranges": {},
    "data": None,
}


@dataclass(frozen=True)
class State:
    passes: tuple[int, ...]  # which of the pipeline's are kept
    data_sets: tuple[int, ...]  # and which of the model's
    part: Part | None = None  # None: the model as it came


@dataclass(frozen=True)
class Progress:
    variant: Variant
    attempt: Attempt
    passes: list[str]  # all of the pipeline's
    kept: tuple[int, ...]
    nodes: tuple[int, int] | None  # before and after
    note: str | None = None  # why the model was left alone
    data_sets: tuple[int, ...] = ()  # which of the whole model's are kept

    @property
    def kept_passes(self) -> list[str]:
        return [self.passes[index] for index in self.kept]


class Reduction:
    """A context manager. The smaller models, and their case files, last until it exits."""

    def __init__(self, executor: Executor, failure: TargetFailure) -> None:
        self._executor = executor
        self._failure = failure
        self._temporary = tempfile.TemporaryDirectory()
        self._scratch = Path(self._temporary.name)
        self._parts: Parts | None = None
        self._models: dict[Part, Model | None] = {}
        self._whole_models: dict[tuple[int, ...], Model] = {}  # by their data sets
        self._attempts: dict[State, Attempt] = {}
        self._passes: list[str] = []
        self._note: str | None = None
        self.tested = 0
        self.finished = True
        self.untested = 0  # candidates, which may have kept the failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._temporary:
            for model in filter(None, self._models.values()):
                case_file(model).unlink(missing_ok=True)

    def run(self, first: Attempt, seconds: float, keep: Callable[[Progress], None]) -> Progress:
        """Shrink the job for up to `seconds`, and pass each better state to `keep`.

        `first` is the whole job's attempt on the bad build.
        """
        self._passes = first.pipeline_passes
        deadline = time.monotonic() + seconds
        model = self._failure.job.model
        start = State(tuple(range(len(self._passes))), tuple(range(len(model.data_sets))))
        self._whole_models[start.data_sets] = model
        self._attempts[start] = first
        keep(self._progress(start))
        shrinker = Shrinker(
            start,
            self._first_that_holds,
            width=self._executor.tasks.slots(),
            has_time=lambda: time.monotonic() < deadline,
            on_better=lambda state: keep(self._progress(state)),
        )
        parts = None
        if model.metric.steps and self._failure.is_wrong_values:
            self._note = (
                "The model was left alone, as its own metric may need all its outputs and data."
            )
        else:
            self._shrink_data_sets(shrinker)
            parts = self._take_apart(self._whole_model(shrinker.best))
        if parts:
            self._shrink_model(shrinker, parts)
        before = shrinker.best
        self._shrink_passes(shrinker)
        if parts:
            if shrinker.best != before:  # With fewer passes, fewer nodes may do.
                self._shrink_model(shrinker, parts)
            self._shrink_ends_and_sizes(shrinker, parts)
        self.tested = shrinker.tested
        self.finished = shrinker.finished
        return self._progress(shrinker.best)

    def _shrink_data_sets(self, shrinker: Shrinker[State]) -> None:
        def with_data_sets(state: State, data_sets: Sequence[int]) -> State | None:
            return replace(state, data_sets=tuple(data_sets)) if data_sets else None

        shrinker.shrink_items(lambda state: state.data_sets, with_data_sets)

    def _whole_model(self, state: State) -> Model:
        """Return the model with all its nodes, and with the data sets of `state`."""
        if state.data_sets not in self._whole_models:
            model = self._failure.job.model
            data_sets = [model.data_sets[index] for index in state.data_sets]
            self._whole_models[state.data_sets] = identify(replace(model, data_sets=data_sets))
        return self._whole_models[state.data_sets]

    def _shrink_passes(self, shrinker: Shrinker[State]) -> None:
        def with_passes(state: State, passes: Sequence[int]) -> State:
            return replace(state, passes=tuple(passes))

        shrinker.attempt([with_passes(shrinker.best, ())])
        shrinker.shrink_items(lambda state: state.passes, with_passes)

    def _shrink_ends_and_sizes(self, shrinker: Shrinker[State], parts: Parts) -> None:
        while current := shrinker.best.part:
            smaller = [*parts.with_fewer_ends(current), *parts.with_smaller_sizes(current)]
            if not shrinker.attempt(replace(shrinker.best, part=part) for part in smaller):
                break

    def _shrink_model(self, shrinker: Shrinker[State], parts: Parts) -> None:
        whole = parts.whole()

        def with_nodes(state: State, nodes: Sequence[int]) -> State | None:
            part = parts.with_nodes(state.part or whole, nodes)
            return replace(state, part=part) if part else None

        shrinker.shrink_items(lambda state: (state.part or whole).nodes, with_nodes)
        if shrinker.best.part is not None:
            return
        # Every node is needed, but its sizes may not be.
        if shrinker.attempt([replace(shrinker.best, part=whole)]):
            return
        if not shrinker.finished:
            self._note = "The budget ran out before a smaller model was found. Raise --budget."
        elif not self.untested:
            self._note = "No part of the model fails like the whole, so it was left alone."

    def _take_apart(self, model: Model) -> Parts | None:
        """Have the reference compute the inner values of `model`, or note why it has no parts."""
        if model.format not in ("onnx", "onnx-text"):
            self._note = (
                f"The model was left alone: only ONNX is shrunk, and its format is {model.format}."
            )
            return None
        values = self._scratch / "values"
        tasks = self._executor.tasks
        ends: list[Done] = []
        tasks.submit(Task(partial(inner_values_call, model, values, tasks.is_remote), ends.append))
        tasks.finish()
        if reason := ends[0].error or ends[0].items[0]:
            self._note = f"The model was left alone, as its inner values are unknown: {reason}"
            return None
        known = dict(zip(read_facts(values)["names"], read_sets(values)[0]["values"], strict=True))
        self._parts = Parts(load_onnx(model.path), known)
        return self._parts

    def _check_parts(self, parts: Iterable[Part]) -> None:
        """Make a model of each new one of `parts`, if the checker and the reference accept it."""
        new = {part: self._written(part) for part in parts if part not in self._models}
        models = [model for model in new.values() if model]
        self._executor.prepare_models([(model, self._failure.bad) for model in models])
        for part, model in new.items():
            if model and self._is_sound(model):
                self._models[part] = model
            elif model:
                case_file(model).unlink(missing_ok=True)
                shutil.rmtree(model.path.parent)

    def _written(self, part: Part) -> Model | None:
        """Write `part` as a model in the scratch folder, or return None if onnx refuses it."""
        assert self._parts
        original = self._failure.job.model
        folder = self._scratch / str(len(self._models))
        folder.mkdir()
        self._models[part] = None
        # The folder's name keeps its case apart from another reduction's.
        changes = _UNFITTING | {"seed": hash(folder) % 2**32}
        if not self._failure.is_wrong_values:
            changes |= {"metric": None, "threshold": None}  # The score is not what failed.
        elif original.settings.metric == "top1" and not self._parts.has_whole_outputs(part):
            return None  # Only those hold classes.
        try:
            piece = self._parts.piece(part)
            (folder / "model.onnx").write_bytes(piece.model.SerializeToString())
            for index, (name, value) in enumerate(piece.inputs.items()):
                tensor = numpy_helper.from_array(value, name)
                (folder / f"{index}.pb").write_bytes(tensor.SerializeToString())
        except Exception:  # onnx raises all sorts for a part that makes no sense.
            return None
        data = DataSet([folder / f"{index}.pb" for index in range(len(piece.inputs))], [])
        settings = original.settings.model_copy(update=changes)
        return identify(
            Source(original.name, folder / "model.onnx", [data], settings, original.passes)
        )

    def _is_sound(self, model: Model) -> bool:
        """Whether `model` is as valid as the whole model, and its outputs can be checked."""
        if self._executor.failure_of(model):
            return False
        facts = facts_of(model)
        whole = facts_of(self._failure.job.model)
        is_doubtful = facts.get("warning") and not whole.get("warning")
        is_unchecked = facts["uncompared"] and model.settings.run
        return not (facts["invalid"] or facts["unfed"] or is_doubtful or is_unchecked)

    def _variant(self, state: State) -> Variant | None:
        job = self._failure.job
        model = self._models[state.part] if state.part else self._whole_model(state)
        omitted = sorted(set(range(len(self._passes))) - set(state.passes))
        return Variant(replace(job, model=model), Variation(omit=omitted)) if model else None

    def _first_that_holds(self, states: Sequence[State]) -> State | None:
        """Run `states` side by side, and return the first that keeps the failure."""
        failure = self._failure
        self._check_parts(state.part for state in states if state.part)
        variants = {}
        for state in states:
            if variant := self._variant(state):
                variants[state] = variant
        on_bad = self._run(variants, failure.bad)
        self._attempts.update(on_bad)
        failing = [state for state in variants if failure.shows_in(on_bad[state])]
        if failure.good and failing:
            on_good = self._run({state: variants[state] for state in failing}, failure.good)
            failing = [state for state in failing if failure.is_absent_from(on_good[state])]
        return failing[0] if failing else None

    def _run(self, variants: dict[State, Variant], build: UsableBuild) -> dict[State, Attempt]:
        attempts = self._executor.run_variants([(variant, build) for variant in variants.values()])
        self.untested += sum(attempt.outcome == Outcome.UNTESTED for attempt in attempts)
        return dict(zip(variants, attempts, strict=True))

    def _progress(self, state: State) -> Progress:
        variant = self._variant(state)
        assert variant
        nodes = None
        if self._parts:
            whole = self._parts.whole()
            nodes = len(whole.nodes), len((state.part or whole).nodes)
        return Progress(
            variant=variant,
            attempt=self._attempts[state],
            passes=self._passes,
            kept=state.passes,
            nodes=nodes,
            note=None if state.part else self._note,
            data_sets=state.data_sets,
        )

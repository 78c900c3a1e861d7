"""Works out the facts and the data sets of a model's case."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import Callable, Sequence

import numpy as np

from zoowatch_probe.formats.cases import DataSet, Value, flatten
from zoowatch_probe.formats.reader import (
    Input,
    Invalid,
    NoReference,
    Reader,
    Rejected,
    Unfed,
    Unreadable,
)
from zoowatch_probe.outputs.compare import is_exact
from zoowatch_probe.protocol import CaseFacts, DataFiles, File, WriteCase
from zoowatch_probe.references.code_models import OWN_IR, check_source, code_facts
from zoowatch_probe.references.data_files import (
    check_start,
    fitted,
    one_by_one,
    read_file,
    read_inputs,
)
from zoowatch_probe.references.expectations import add_expectations
from zoowatch_probe.references.feeds import (
    GUESSES,
    check_given,
    check_settings,
    make_inputs,
    sizes_in,
)


class Case:
    """The facts and the data sets of one case file, while they are being worked out."""

    def __init__(self, request: WriteCase) -> None:
        self.path = Path(request.model)
        self.settings = request.settings
        self.files = request.data_sets
        self.sets: list[DataSet] = []
        self._death = request.death
        self.facts = CaseFacts(
            readable=False,
            invalid=None,
            unfed=None,
            uncompared=None,
            random=False,
            names=[],
            signature=[],
            output_names=[],
            given=False,
            recipe=None,
            dynamic=False,
            shapes={},
            open_axes=[],
            phase=None,
            repeatable=False,
            has_other_set=False,
            operators=[],
            dtypes=[],
        )

    def fill(self, open_reader: Callable[[], Reader], model_format: str) -> None:
        """Check and run the model that `open_reader` opens, and note whatever is wrong with it."""
        facts = self.facts
        try:
            check_start(self.path)
            reader = open_reader()
        except Unreadable as error:
            facts["invalid"] = str(error)
            return
        except Unfed as error:
            facts.update({"readable": True, "unfed": str(error)})
            return
        except NoReference as error:
            self.fill_for_code(model_format, str(error))
            return
        reader.is_cross_checked = self.settings["cross_check"]
        facts["names"] = [spec.name for spec in reader.inputs]
        facts.update({"readable": True, "operators": reader.operators, "dtypes": reader.dtypes})
        try:
            reader.check()
        except Invalid as error:
            facts["invalid"] = str(error)
        facts.update({"warning": reader.warning, "subgraph": reader.subgraph})
        facts["phase"] = reader.phase
        self._make_sets(reader)
        if self.sets:
            self._describe_sets(reader)

    def _make_sets(self, reader: Reader) -> None:
        """Make a data set for each group of files and choice of sizes, or none if one fails."""
        facts = self.facts
        files = DataFiles()
        try:
            check_settings(reader.inputs, self.settings)
            data_sets = list(one_by_one(self.files, reader.inputs)) or [files]
            examples = self._examples(reader)
            for files, sizes, example in product(data_sets, sizes_in(self.settings), examples):
                self.settings = {**self.settings, "dims": dict(sizes)}
                given, expected = self._read_files(reader, files, example)
                self.sets.append(self._make_set(reader, given, expected))
        except Unfed as error:
            facts["unfed"] = str(error)
            self.sets = []
        except Unreadable as error:
            facts["invalid"] = str(error)
            facts["readable"] = False
            self.sets = []
        if files.name and not self.sets:
            facts["mistake"] = f"{files.name}: {facts['unfed'] or facts['invalid']}"

    def _examples(self, reader: Reader) -> Sequence[dict[str, Value]]:
        """Return the model's own sets of inputs, as far as the user's choices leave room."""
        if not reader.examples:
            return [{}]
        if any(self.settings[key] for key in ("shapes", "dims", "ranges", "seed")):
            return [{}]
        if not self.files and not self.settings["inputs"]:
            return reader.examples
        # The user's files may give a dynamic dimension another size.
        fixed = [spec.name for spec in reader.inputs if not spec.is_dynamic]
        return [{name: reader.examples[0][name] for name in fixed}]

    def _describe_sets(self, reader: Reader) -> None:
        """Add the facts that follow from the data sets, such as their shapes."""
        facts = self.facts
        facts["signature"] = _signature(facts["names"], self.sets[0]["inputs"])
        facts["output_names"] = list(reader.output_names)
        if reader.weights:
            self.sets[0]["weights"] = list(reader.weights)
        facts["dynamic"] = any(spec.is_dynamic for spec in reader.inputs)
        facts["shapes"] = self._fixed_shapes(reader)
        facts["open_axes"] = list(map(self._open_axes, range(len(reader.inputs)), reader.inputs))
        if not self._death:
            facts["random"] = any(reader.is_random(data_set["inputs"]) for data_set in self.sets)
        if not self.settings["run"]:
            # A model that is only compiled needs nothing but its weights, from the first set.
            self.sets = self.sets[:1] if reader.weights else []
        elif all("outputs" in data_set for data_set in self.sets):
            if not facts["random"] and not facts["invalid"] and not self._death:
                add_expectations(reader, facts, self.sets)
        else:
            facts["uncompared"] = facts["uncompared"] or "the model is invalid"

    def fill_for_code(self, model_format: str, why_unread: str = OWN_IR) -> None:
        """Fill in the case of a model that only a compiler can read."""
        if self.files and self.files[0].name:
            self.facts["mistake"] = f"{self.files[0].name}: no reference reads it: {why_unread}."
        try:
            check_start(self.path)
            check_source(self.path, model_format)
            inputs = [
                read_file(None, file, "inputs", 0)[1] for file in self.settings["inputs"].values()
            ]
            outputs = [read_file(None, file, "outputs", 0)[1] for file in self.settings["outputs"]]
        except Unreadable as error:
            self.facts["invalid"] = str(error)
        else:
            self.facts.update(code_facts(self.settings, outputs, why_unread))
            self.sets = [{"inputs": inputs, "outputs": outputs}]

    def _read_files(
        self, reader: Reader, files: DataFiles, example: dict[str, Value]
    ) -> tuple[dict[str, Value], list[Value]]:
        """Return the inputs that need not be made up, by name, and any outputs that are given.

        The config's files go before the data set's `files`, and those before the `example`.
        """
        names = [spec.name for spec in reader.inputs]
        named_values = read_inputs(reader, files)
        given = dict(example)
        given.update(_assign_to_inputs(named_values, reader.inputs, should_fit=bool(files.name)))
        for name, file in self.settings["inputs"].items():
            _, given[name] = read_file(reader, file, "inputs", names.index(name))

        outputs: Sequence[File] = self.settings["outputs"]
        # A data set's outputs belong to its inputs, and to no others.
        if not outputs and not self.settings["inputs"] and len(named_values) == len(names):
            outputs = files.outputs
        check_given(reader.inputs, given, expecting=bool(outputs))
        if outputs and reader.output_steps and len(outputs) != len(reader.output_steps):
            raise Unfed(
                f"{len(outputs)} outputs are given; the model has {len(reader.output_steps)}."
            )
        return given, [read_file(reader, file, "outputs", i)[1] for i, file in enumerate(outputs)]

    def _make_set(self, reader: Reader, given: dict[str, Value], expected: list[Value]) -> DataSet:
        """Complete the `given` inputs, and add the `expected` outputs, or else the reference's."""
        inputs = make_inputs(reader.inputs, given, self.settings)
        if expected:
            self.facts["given"] = True
            return {"inputs": inputs, "outputs": expected}
        if self._death:
            self.facts["uncompared"] = self._death
        elif self.settings["run"] and not self.facts["invalid"]:
            try:
                return self._cross_checked(reader, self._run_reference(reader, given))
            except Invalid as error:
                self.facts["invalid"] = str(error)
            except NoReference as error:
                self.facts["uncompared"] = str(error)
        return {"inputs": inputs}

    def _cross_checked(self, reader: Reader, data_set: DataSet) -> DataSet:
        """Have a second reference confirm or correct the outputs of `data_set`, if it must."""
        inputs = data_set["inputs"]
        if not reader.is_cross_checked or reader.is_random(inputs):
            return data_set
        corrected = reader.cross_check(inputs, data_set["outputs"])
        if corrected is None:
            return data_set
        self.facts["given"] = True
        self.facts["warning"] = "The expected outputs are the spec's, and not ONNX Runtime's."
        return {"inputs": inputs, "outputs": corrected}

    def _run_reference(self, reader: Reader, given: dict[str, Value]) -> DataSet:
        """Try our guesses at the inputs, preferring those that give finite outputs.

        If all are refused, the model is Invalid only where no guess of ours could be the cause.
        """
        refusals: list[str] = []
        tried: list[list[Value]] = []
        fallback = None
        for guess in GUESSES:
            for positive in (False, True):
                inputs = make_inputs(reader.inputs, given, self.settings, guess, positive)
                if any(all(map(_equal, inputs, earlier)) for earlier in tried):
                    continue
                tried.append(inputs)
                try:
                    outputs = reader.run(inputs)
                except Rejected as error:
                    refusals.append(str(error))
                    continue
                if _are_finite(outputs):
                    return {"inputs": inputs, "outputs": outputs}
                fallback = fallback or {"inputs": inputs, "outputs": outputs}
            if fallback:
                return fallback
        if self.files and self.files[0].name:  # Real inputs can be wrong ones.
            raise Unfed(f"The reference refuses it. {refusals[0]}")
        if len(set(refusals)) == 1 and not self._inputs_are_in_doubt(reader, given):
            raise Invalid(refusals[0])
        raise Unfed(
            "The reference refuses all the inputs that we made up. Set `shapes`, `dims`, "
            f"`ranges` or `inputs` for this model in the config. {refusals[0]}"
        )

    def _inputs_are_in_doubt(self, reader: Reader, given: dict[str, Value]) -> bool:
        """Say whether we or the config chose more of the inputs than a batch size and floats."""
        for spec in reader.inputs:
            if spec.shape is None:
                return True
            dims = spec.shape
            if len(dims) > 1:
                dims = dims[1:]  # The first is the batch size.
            if any(isinstance(dim, str) for dim in dims):
                return True
            if spec.name in given or spec.bound or "mask" in spec.name:
                continue
            # Wide integers may be counts or indices, which the model need not accept.
            if spec.dtype is not None and is_exact(spec.dtype) and spec.dtype.itemsize > 1:
                return True
        return bool(self.settings["ranges"])

    def _fixed_shapes(self, reader: Reader) -> dict[str, list[int]]:
        """Return the shapes to fix the dynamic inputs at, unless they vary or are to stay open."""
        if self.settings["dynamic"]:
            return {}
        fixed = {}
        for index, spec in enumerate(reader.inputs):
            if not spec.is_dynamic:
                continue
            shapes = {data_set["inputs"][index].shape for data_set in self.sets}
            if len(shapes) > 1:
                return {}
            fixed[spec.name] = list(shapes.pop())
        return fixed

    def _open_axes(self, index: int, spec: Input) -> list[int]:
        """List the axes of the input `spec`, at `index`, whose size varies or is to stay open."""
        axes = []
        for axis, dim in enumerate(spec.shape or ()):
            if isinstance(dim, str) and spec.dtype is not None:
                sizes = {data_set["inputs"][index].shape[axis] for data_set in self.sets}
                if len(sizes) > 1 or self.settings["dynamic"]:
                    axes.append(axis)
        return axes


def _assign_to_inputs(
    named_values: list[tuple[str | None, Value]], inputs: list[Input], should_fit: bool
) -> dict[str, Value]:
    """Key `named_values` by the `inputs` that they are for.

    They go by name if each names a different input, and otherwise by position. With `should_fit`,
    they get their inputs' dtypes and batch axes.
    """
    names = [spec.name for spec in inputs]
    if len(named_values) > len(names):
        raise Unfed(f"A data set has {len(named_values)} inputs, and the model {len(names)}.")
    assigned = {name: value for name, value in named_values if name in names}
    if len(assigned) < len(named_values):
        assigned = {name: value for name, (_, value) in zip(names, named_values)}
    if should_fit:
        for spec in inputs:
            if spec.name in assigned:
                assigned[spec.name] = fitted(assigned[spec.name], spec)
    return assigned


def _are_finite(outputs: list[Value]) -> bool:
    return all(np.isfinite(array).all() for array in flatten(outputs) if array.dtype.kind == "f")


def _equal(one: Value, other: Value) -> bool:
    return one is other or np.array_equal(one, other)


def _signature(names: list[str], inputs: list[Value]) -> list[tuple[str, str, list[int]]]:
    """List the name, dtype and shape of each of `inputs` that is a tensor."""
    signature = []
    for name, value in zip(names, inputs):
        if isinstance(value, np.ndarray):
            signature.append((name, value.dtype.name, list(value.shape)))
    return signature

"""The service that writes a model's case file."""

from __future__ import annotations

import importlib
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Callable, Dict, List

import numpy as np

from zoowatch_probe.formats.cases import Value, flatten, read_sets, write_case
from zoowatch_probe.formats.frameworks import call_builder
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
from zoowatch_probe.outputs.tolerances import default_leeway
from zoowatch_probe.protocol import (
    CaseFacts,
    DataFiles,
    Finished,
    Options,
    Request,
    WriteCase,
    WriteCases,
    WriteInnerValues,
)
from zoowatch_probe.references.code_models import check_source, code_facts
from zoowatch_probe.references.data_files import (
    check_start,
    fitted,
    one_by_one,
    read_file,
    read_inputs,
)
from zoowatch_probe.references.feeds import (
    GUESSES,
    check_given,
    check_settings,
    make_inputs,
    sizes_in,
)
from zoowatch_probe.server.fork_server import Service
from zoowatch_probe.trace import Trace

READERS = {
    "onnx": "onnx_reader.OnnxReader",
    "tflite": "tflite_reader.TfliteReader",
    "saved-model": "tensorflow_reader.SavedModelReader",
    "keras": "tensorflow_reader.KerasReader",
    "keras-builder": "tensorflow_reader.KerasReader",
    "mlir": "stablehlo_reader.StablehloReader",
    "torch": "torch_reader.ExportedReader",
    "torchscript": "torch_reader.TorchScriptReader",
    "torch-builder": "torch_reader.ModuleReader",
}

DataSet = Dict[str, List[Value]]


def reader_type(model_format: str) -> type[Reader]:
    module, _, name = READERS[model_format].partition(".")
    found: type[Reader] = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    return found


def open_model(request: WriteCase) -> Reader:
    path, function = Path(request.model), request.function
    if request.format == "tflite":
        chooser: Any = reader_type(request.format)
        chosen: Reader = chooser(path, None, request.settings["signature"])
        return chosen
    return reader_type(request.format)(
        path, partial(call_builder, path, function, request.checkpoint) if function else None
    )


def _signature(names: list[str], sets: list[DataSet]) -> list[tuple[str, str, list[int]]]:
    """The name, dtype and shape of each input that is a tensor."""
    fed = zip(names, sets[0]["inputs"] if sets else [])
    return [(n, v.dtype.name, list(v.shape)) for n, v in fed if isinstance(v, np.ndarray)]


def start(options: Options) -> Service:
    if options.format in READERS:
        reader_type(options.format)  # Its packages load once, here.

    def handle(request: Request, trace: Trace) -> None:
        if isinstance(request, WriteInnerValues):
            trace.send(Finished(_write_inner_values(request.original, Path(request.into))))
            return
        assert isinstance(request, (WriteCase, WriteCases))
        for each in request.cases if isinstance(request, WriteCases) else [request]:
            _write_case(each)
        trace.send(Finished())

    return Service(handle)


def _write_case(request: WriteCase) -> None:
    case = _Case(request)
    if request.format in READERS:
        case.fill(partial(open_model, request), request.format)
    else:
        case.fill_for_code(request.format)
    write_case(Path(request.case), case.facts, case.sets)


def _write_inner_values(request: WriteCase, into: Path) -> str | None:
    """Returns why it cannot."""
    reader: Any = open_model(request)
    sets = read_sets(Path(request.case))
    try:
        inputs = (
            sets[0]["inputs"]
            if sets
            else make_inputs(reader.inputs, {}, request.settings, GUESSES[0], False)
        )
        values = {
            **dict(zip((each.name for each in reader.inputs), inputs)),
            **reader.inner_values(inputs),
        }
    except (Invalid, NoReference, Rejected, Unfed) as error:
        return str(error)
    write_case(into, {"names": list(values)}, [{"values": list(values.values())}])
    return None


class _Case:
    def __init__(self, request: WriteCase) -> None:
        self.path = Path(request.model)
        self.settings, self.files = request.settings, request.data_sets
        self.sets: list[DataSet] = []
        self._death = request.death
        self.facts = CaseFacts(
            readable=False, invalid=None, unfed=None, uncompared=None, random=False, names=[],
            signature=[], output_names=[], given=False, recipe=None, dynamic=False, shapes={},
            tolerances=[], operators=[], dtypes=[],
        )  # fmt: skip

    def fill(self, open_it: Callable[[], Reader], model_format: str) -> None:
        facts = self.facts
        try:
            check_start(self.path)
            reader = open_it()
        except Unreadable as error:
            facts["invalid"] = str(error)
            return
        except Unfed as error:
            facts.update({"readable": True, "unfed": str(error)})
            return
        except NoReference:
            self.fill_for_code(model_format)
            return
        facts["names"] = [each.name for each in reader.inputs]
        facts.update({"readable": True, "operators": reader.operators, "dtypes": reader.dtypes})
        try:
            reader.check()
        except Invalid as error:
            facts["invalid"] = str(error)
        facts.update({"warning": reader.warning, "subgraph": reader.subgraph})
        files = DataFiles()
        try:
            check_settings(reader.inputs, self.settings)
            data_sets = list(one_by_one(self.files, reader.inputs)) or [files]
            for files, sizes in product(data_sets, sizes_in(self.settings)):
                self.settings = {**self.settings, "dims": dict(sizes)}
                self.sets.append({})
                self._fill_set(reader, self.sets[-1], *self._read_files(reader, files))
        except Unfed as error:
            facts["unfed"] = str(error)
            self.sets = []
        except Unreadable as error:
            facts["invalid"], facts["readable"] = str(error), False
            self.sets = []
        if files.name and not self.sets:
            facts["mistake"] = f"{files.name}: {facts['unfed'] or facts['invalid']}"
        if not self.sets:
            return
        facts["signature"] = _signature(facts["names"], self.sets)
        facts["output_names"] = list(reader.output_names)
        if reader.weights:
            self.sets[0]["weights"] = list(reader.weights)
        facts["dynamic"] = any(map(_is_dynamic, reader.inputs))
        facts["shapes"] = self._fixed_shapes(reader)
        facts["random"] = not self._death and any(reader.is_random(s["inputs"]) for s in self.sets)
        if not self.settings["run"]:
            self.sets = self.sets[: bool(reader.weights)]
        elif all("outputs" in each for each in self.sets):
            leeways = [default_leeway(reader, s["inputs"], s["outputs"]) for s in self.sets]
            facts["tolerances"] = [each.tolerances for each in leeways]
            facts["rounding"] = [each.rounding for each in leeways]
        else:
            facts["uncompared"] = facts["uncompared"] or "the model is invalid"

    def fill_for_code(self, model_format: str) -> None:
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
            self.facts.update(code_facts(self.settings, outputs))
            self.sets = [{"inputs": inputs, "outputs": outputs}]

    def _read_files(self, reader: Reader, files: DataFiles) -> tuple[dict[str, Value], list[Value]]:
        names = [each.name for each in reader.inputs]
        read = read_inputs(reader, files)
        by_name = all(name in names for name, _ in read) and len(dict(read)) == len(read)
        if len(read) > len(names):
            raise Unfed(f"A data set has {len(read)} inputs, and the model {len(names)}.")
        given = {str(name) if by_name else names[i]: value for i, (name, value) in enumerate(read)}
        for spec in (each for each in reader.inputs if files.name and each.name in given):
            given[spec.name] = fitted(given[spec.name], spec)
        for name, file in self.settings["inputs"].items():
            given[name] = read_file(reader, file, "inputs", names.index(name))[1]
        # A data set's outputs belong to its inputs, and to no others.
        own_inputs = not self.settings["inputs"] and len(read) == len(names)
        outputs = self.settings["outputs"] or (files.outputs if own_inputs else [])
        sized = any(self.settings[key] for key in ("shapes", "dims", "ranges", "seed"))
        given = {**dict(zip(names, () if sized else reader.examples)), **given}
        check_given(reader.inputs, given, expecting=bool(outputs))
        if outputs and reader.output_steps and len(outputs) != len(reader.output_steps):
            raise Unfed(
                f"{len(outputs)} outputs are given; the model has {len(reader.output_steps)}."
            )
        return given, [read_file(reader, file, "outputs", i)[1] for i, file in enumerate(outputs)]

    def _fill_set(
        self, reader: Reader, data_set: DataSet, given: dict[str, Value], expected: list[Value]
    ) -> None:
        data_set["inputs"] = make_inputs(reader.inputs, given, self.settings, GUESSES[0], False)
        if expected:
            data_set["outputs"], self.facts["given"] = expected, True
        elif self._death:
            self.facts["uncompared"] = self._death
        elif self.settings["run"] and not self.facts["invalid"]:
            try:
                data_set.update(self._run_reference(reader, given))
            except Invalid as error:
                self.facts["invalid"] = str(error)
            except NoReference as error:
                self.facts["uncompared"] = str(error)

    def _run_reference(self, reader: Reader, given: dict[str, Value]) -> DataSet:
        """Try our guesses at the inputs, preferring those that give finite outputs."""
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
                if all(np.isfinite(a).all() for a in flatten(outputs) if a.dtype.kind == "f"):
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
        """Whether something other than a batch size or float values was ours or the config's."""
        for spec in reader.inputs:
            shape = spec.shape or []
            if spec.shape is None:
                return True
            if any(isinstance(dim, str) for dim in (shape[1:] if len(shape) > 1 else shape)):
                return True
            counts = spec.dtype is not None and is_exact(spec.dtype) and spec.dtype.itemsize > 1
            if spec.name not in given and counts and not spec.bound and "mask" not in spec.name:
                return True
        return bool(self.settings["ranges"])

    def _fixed_shapes(self, reader: Reader) -> dict[str, list[int]]:
        """The compiler is told the sizes of dynamic dimensions, unless they vary or are to stay."""
        fixed = {}
        for index, spec in enumerate([] if self.settings["dynamic"] else reader.inputs):
            if not _is_dynamic(spec):
                continue
            shapes = {each["inputs"][index].shape for each in self.sets}
            if len(shapes) > 1:
                return {}
            fixed[spec.name] = list(shapes.pop())
        return fixed


def _is_dynamic(spec: Input) -> bool:
    return spec.dtype is not None and (spec.shape is None or str in map(type, spec.shape))


def _equal(one: Value, other: Value) -> bool:
    return one is other or np.array_equal(one, other)

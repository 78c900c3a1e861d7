"""Arm NN, through pyarmnn. It tells nothing of its passes, but times each layer of a run.

Debian's packages have no ONNX parser, so the path for ONNX has never been run.
"""

from __future__ import annotations

import json
from typing import Any, Iterator

import numpy as np
import pyarmnn as ann

from zoowatch_probe.adapter import ModelFile, Program, Reach, Skip
from zoowatch_probe.adapters.armnn.manifest import Manifest
from zoowatch_probe.facts import Stage
from zoowatch_probe.formats.cases import Value, read_facts
from zoowatch_probe.protocol import Description, Facts, LayerTime, PipelineOptions

_PARSERS = {"tflite": ann.ITfLiteParser, "onnx": ann.IOnnxParser}


def _has_parser(model_format: str) -> bool:
    try:
        return bool(_PARSERS[model_format]())
    except RuntimeError:  # A parser that was not built has a stand-in, which raises this.
        return False


def _runtime() -> Any:
    return ann.IRuntime(ann.CreationOptions())


def layer_times(report: Any) -> Iterator[LayerTime]:
    """Yield the time of each workload of the last run, from the profiler's JSON `report`."""
    if not isinstance(report, dict):
        return
    for key, value in report.items():
        if "Workload_Execute" in key:
            for timer in value.values():
                if isinstance(timer, dict) and timer.get("raw") and timer.get("unit") == "us":
                    yield {"name": key.partition("_Execute")[0], "ms": timer["raw"][-1] / 1000}
                    break
        else:
            yield from layer_times(value)


class ArmnnAdapter(Manifest):
    _runtime: Any
    formats = tuple(filter(_has_parser, _PARSERS))
    # It also calls a rank "not supported" that the format itself forbids.
    unsupported = (
        r"(?<!weights is )not (yet |currently )?support|unsupported|only support"
        r"|Failed to assign a backend"
    )

    @classmethod
    def describe(cls) -> Description:
        cls._runtime = _runtime()  # It loads the backends, which are part of the build.
        return {**super().describe(), "version": str(ann.GetVersion())}

    def reach(self) -> Reach:
        self._runtime = _runtime()
        known = sorted(map(str, self._runtime.GetDeviceSpec().GetSupportedBackends()))
        if self.target not in known:
            raise Skip(f"This build has no backend {self.target}. It has: {', '.join(known)}.")
        return Reach(Stage.COMPARE)

    def load(self, model: ModelFile) -> Any:
        self._parser = parser = _PARSERS[model.format]()
        with self.trace.running("parse"):
            network = parser.CreateNetworkFromBinaryFile(str(model.path))
        self._model = model
        return network

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        backends = [ann.BackendId(self.target)]
        device = self._runtime.GetDeviceSpec()
        with self.trace.running("Optimize"):
            return ann.Optimize(module, backends, device, ann.OptimizerOptions())[0]

    def compile(self, module: Any, runnable: bool) -> Any:
        with self.trace.running("LoadNetwork"):
            return self._runtime.LoadNetwork(module)[0]

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        input_bindings, output_bindings = self._bindings(names)
        for (_, info), value in zip(input_bindings, inputs):
            if info.GetNumElements() != value.size:
                raise Skip("Arm NN takes inputs only in the shapes that the file declares.")
        tensors = ann.make_input_tensors(
            input_bindings, [np.ascontiguousarray(array) for array in inputs]
        )
        outputs = ann.make_output_tensors(output_bindings)

        def call() -> None:
            self._runtime.EnqueueWorkload(compiled, tensors, outputs)

        def read(_: None) -> list[Value]:
            values = [np.array(array) for array in ann.workload_tensors_to_ndarray(outputs)]
            profiler = self._runtime.GetProfiler(compiled)
            profiler.EnableProfiling(True)
            call()
            report = json.loads(profiler.as_json())
            profiler.EnableProfiling(False)
            self.trace.send(Facts(layers=list(layer_times(report))))
            return values

        return Program(call, read)

    def _bindings(self, names: list[str]) -> tuple[list[Any], list[Any]]:
        """Return the bindings of the inputs and of the outputs. ONNX's inputs go by `names`."""
        parser = self._parser
        if self._model.format == "tflite":
            input_names = parser.GetSubgraphInputTensorNames(0)
            output_names = parser.GetSubgraphOutputTensorNames(0)
            return (
                [parser.GetNetworkInputBindingInfo(0, name) for name in input_names],
                [parser.GetNetworkOutputBindingInfo(0, name) for name in output_names],
            )
        assert self._model.case
        output_names = read_facts(self._model.case)["output_names"]
        return (
            [parser.GetNetworkInputBindingInfo(name) for name in names],
            [parser.GetNetworkOutputBindingInfo(name) for name in output_names],
        )

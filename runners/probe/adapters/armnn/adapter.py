"""Arm NN, through pyarmnn. It tells nothing of its passes, but times each layer of a run."""

from __future__ import annotations

import json
import re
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
    except RuntimeError:  # What stands in for a parser that was not built.
        return False


def _runtime() -> Any:
    return ann.IRuntime(ann.CreationOptions())


def layer_times(report: Any) -> Iterator[LayerTime]:
    """From the profiler's JSON: each workload of the last run."""
    for key, value in report.items() if isinstance(report, dict) else []:
        if re.search(r"Workload_Execute", key):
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
        backends, device = [ann.BackendId(self.target)], self._runtime.GetDeviceSpec()
        with self.trace.running("Optimize"):
            return ann.Optimize(module, backends, device, ann.OptimizerOptions())[0]

    def compile(self, module: Any, runnable: bool) -> Any:
        with self.trace.running("LoadNetwork"):
            return self._runtime.LoadNetwork(module)[0]

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        fed, wanted = self._bindings(names)
        for (_, info), value in zip(fed, inputs):
            if info.GetNumElements() != value.size:
                raise Skip("Arm NN takes inputs only in the shapes that the file declares.")
        tensors = ann.make_input_tensors(fed, [np.ascontiguousarray(each) for each in inputs])
        outputs = ann.make_output_tensors(wanted)

        def call() -> None:
            self._runtime.EnqueueWorkload(compiled, tensors, outputs)

        def read(_: None) -> list[Value]:
            values = [np.array(each) for each in ann.workload_tensors_to_ndarray(outputs)]
            profiler = self._runtime.GetProfiler(compiled)
            profiler.EnableProfiling(True)
            call()
            report = json.loads(profiler.as_json())
            profiler.EnableProfiling(False)
            self.trace.send(Facts(layers=list(layer_times(report))))
            return values

        return Program(call, read)

    def _bindings(self, names: list[str]) -> tuple[list[Any], list[Any]]:
        parser, model = self._parser, self._model
        if model.format == "tflite":
            names = list(parser.GetSubgraphInputTensorNames(0))
            graph, outputs = [0], list(parser.GetSubgraphOutputTensorNames(0))
        else:
            assert model.case
            graph, outputs = [], read_facts(model.case)["output_names"]
        return (
            [parser.GetNetworkInputBindingInfo(*graph, name) for name in names],
            [parser.GetNetworkOutputBindingInfo(*graph, name) for name in outputs],
        )

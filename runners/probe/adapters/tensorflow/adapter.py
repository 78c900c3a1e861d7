"""The adapter for TensorFlow."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any, Callable, Iterator

import tensorflow as tf

from zoowatch_probe.adapter import Failure, ModelFile, Program, Skip
from zoowatch_probe.adapters.tensorflow import grappler, logs, models, verifiers
from zoowatch_probe.adapters.tensorflow.manifest import Manifest
from zoowatch_probe.formats import frameworks, tflite_runs
from zoowatch_probe.formats.cases import Value, has_dynamic_inputs, read_facts
from zoowatch_probe.formats.saved_model import NoSignature, Served
from zoowatch_probe.job import console
from zoowatch_probe.job.console import LoggedPass, LogLine
from zoowatch_probe.protocol import Facts, PipelineOptions
from zoowatch_probe.server.threads import allowed_threads
from zoowatch_probe.trace import Inspection, Trace

_DUMPS = Path("dumps").absolute()
_VERIFIERS = {"tflite": logs.MLIR, "xla": logs.HLO}  # by pipeline
_ILL_TYPED = re.compile(
    r"hlo verifier|hlo-verifier|during context \[|failed to verify|op (operand|result) #\d+ must"
)


class TensorFlowAdapter(Manifest):
    formats = ("saved-model", "keras", "keras-builder", "tflite")
    unsupported = (
        r"not (yet )?(support|implement|registered)|unsupported|unimplemented"
        r"|No (registered|OpKernel)"
        r"|neither a custom op nor a flex op|Didn't find op|ERROR_NEEDS_(FLEX|CUSTOM)_OPS"
        r"|unresolved custom op|Select TensorFlow op|requires element_shape to be static"
    )

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target)
        self._inspector = grappler.GraphInspector()
        self._order: list[str] | None = None
        self._served: Served | None = None
        self._variant: str | None = None
        self._verifier: str | None = None  # the pipeline's, if it is trusted
        self._error: str | None = None  # that ended the stage
        shutil.rmtree(_DUMPS, ignore_errors=True)
        os.environ["TF_DUMP_GRAPH_PREFIX"] = str(_DUMPS / "graphs")

    @classmethod
    def trusted_checkers(cls) -> list[str]:
        trusted = list(filter(verifiers.is_trusted, _VERIFIERS.values()))
        return ["graph", *trusted] if grappler.is_trusted() else trusted

    def accepts(self, pipeline: PipelineOptions) -> bool:
        self._variant = pipeline["variant"]  # It decides how the model is loaded.
        return super().accepts(pipeline)

    def load(self, model: ModelFile) -> Any:
        if model.format == "tflite":
            if self._variant:
                raise Skip("A TFLite file has been through the converter, and can only be run.")
            with self.trace.running("Interpreter"):
                return tf.lite.Interpreter(
                    model_content=model.path.read_bytes(), num_threads=allowed_threads()
                )
        if self.trace.inspecting and (verifier := _VERIFIERS.get(self._variant or "")):
            with self.trace.untimed(), self.trace.our_work():
                self._verifier = verifier if verifiers.is_trusted(verifier) else None
        keras = None if model.format == "saved-model" else models.keras_model(model)
        if self._variant is None:
            try:
                self._served = Served(
                    frameworks.export_keras(keras) if keras else model.path.parent, True
                )
            except NoSignature as error:
                raise Skip(str(error)) from error
        return models.Loaded(model, keras)

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        if self._variant != "tflite":
            return module
        maker = tf.lite.TFLiteConverter
        converter = (
            maker.from_keras_model(module.keras)
            if module.keras
            else maker.from_saved_model(str(module.model.path.parent))
        )
        timing_flags = {"enable_timing": True, "mlir_enable_timing": True}
        for name, value in [
            *timing_flags.items(),
            *((name, str(_DUMPS / "mlir")) for name in ("ir_dump_dir", "mlir_dump_dir")),
            *((f"{prefix}elide_elementsattrs_if_larger", 16) for prefix in ("", "mlir_")),
        ]:
            if hasattr(converter, name):
                setattr(converter, name, value)
        content = converter.convert()
        shutil.rmtree(_DUMPS / "mlir", ignore_errors=True)
        return module, content

    def compile(self, module: Any, runnable: bool) -> Any:
        if self._served:
            return models.session_binder(self._served.prepare())
        if self._variant == "xla":
            # XLA compiles for the sizes of the inputs that it is called with.
            if has_dynamic_inputs(read_facts(module.model.case)):
                self.trace.send(Facts(frozen=True))
            return models.xla_binder(module)
        if self._variant == "tflite":
            return models.converted_binder(*module)
        with self.trace.running("allocate_tensors"):
            module.allocate_tensors()
        return lambda inputs: Program(tflite_runs.bound(module, inputs))

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        program: Program = compiled(inputs)
        return program

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with console.captured(self.trace, self._report):
            try:
                yield
            except Exception as error:
                self._error = str(error)
                raise

    @classmethod
    def after_death(cls, trace: Trace) -> None:
        # Nothing may run here: this is the process that forks the next job.
        passes = _passes_in(console.left_behind(), lambda _: Inspection({}), list, died=True)
        console.report(trace, passes)

    def explain(self, error: BaseException) -> Failure:
        outcome, message = super().explain(error)
        # Its errors open with where the operator was defined, and end with what is wrong.
        text = str(getattr(error, "message", "") or error)
        telling = [
            line.strip()
            for line in text.splitlines()
            if line.strip()
            and not re.match(r'\s*(File "|Graph execution|Detected at node|\[\[)|    ', line)
        ]
        marked = [line for line in telling if re.search(f"error: |{self.unsupported}", line, re.I)]
        if telling and outcome != "oom":
            first = re.sub(r"^.*?error: (loc\(.*\): )?", "", (marked or telling)[0])
            first = re.sub(r"graph __inference\S+", "the graph", first)
            message = "\n".join([f"{type(error).__name__}: {first}", *telling[1:4]])
        if isinstance(error, tf.errors.ResourceExhaustedError):
            outcome = "oom"
        elif re.search(self.unsupported, text, re.I) or isinstance(
            error, tf.errors.UnimplementedError
        ):
            outcome = "unsupported"
        elif _ILL_TYPED.search(text):
            outcome = "ill-typed"
        return Failure(outcome, message)

    def _report(self, lines: list[LogLine]) -> None:
        offset = self.trace.clock()[0] - time.time()
        with self.trace.untimed():
            inspect = self._inspector.inspect if self.trace.inspecting else lambda _: Inspection({})
            passes = _passes_in(
                lines, inspect, self._usual_order, False, self._verifier, self._error
            )
            console.report(self.trace, passes, offset)
            shutil.rmtree(_DUMPS, ignore_errors=True)
        self.trace.discount(sum(graph.dumping for graph in logs.grappler_graphs(lines)))

    def _usual_order(self) -> list[str]:
        """This build's optimizers, as it runs them on a healthy graph."""

        def read(lines: list[LogLine]) -> None:
            names = [step.name for graph in logs.grappler_graphs(lines)[:1] for step in graph.steps]
            self._order = list(dict.fromkeys(names))

        if self._order is None:
            v1 = tf.compat.v1
            with contextlib.suppress(Exception), console.captured(
                self.trace, read
            ), tf.Graph().as_default():
                x = v1.placeholder(tf.float32, [2])
                with v1.Session() as session:
                    session.run(tf.sin(tf.cos(tf.exp(x)) * x), {x: [1, 2]})
        return self._order or []


def _passes_in(
    lines: list[LogLine],
    inspect: Callable[[str | None], Inspection],
    usual_order: Callable[[], list[str]],
    died: bool,
    verifier: str | None = None,
    error: str | None = None,
) -> list[LoggedPass]:
    graphs = logs.grappler_graphs(lines)
    passes = [grappler.as_pass(g, inspect, usual_order, died and g is graphs[-1]) for g in graphs]
    stuck = logs.unfinished_mlir_pass(_DUMPS / "mlir")
    passes += logs.mlir_passes(lines, verifier == logs.MLIR, stuck)
    passes += logs.hlo_passes(lines, verifier == logs.HLO, error)
    if stuck:
        passes.append(LoggedPass(stuck, time.time()))
    return sorted(passes, key=lambda each: (each.end is None, each.start))

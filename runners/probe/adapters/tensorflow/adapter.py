"""The adapter for TensorFlow.

The default pipeline calls a SavedModel's signature in a session, as TensorFlow Serving does.
Grappler then runs in three stages: on the restore graph at the import, on the serving graph in
codegen, and on called functions in the first run. Its last round of TFG passes writes no dumps, and
so is unchecked.

Pass times come from the log. They are wall times, and the logging slows the stages down. The TFLite
converter times its MLIR passes from release 2.15 on.
"""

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
from zoowatch_probe.adapters.tensorflow import grappler, logs, models, stablehlo, verifiers
from zoowatch_probe.adapters.tensorflow.manifest import Manifest
from zoowatch_probe.formats import frameworks, tflite_runs
from zoowatch_probe.formats.cases import Value, read_facts
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.formats.saved_model import NoSignature, Served
from zoowatch_probe.job import console
from zoowatch_probe.job.console import LoggedPass, LogLine
from zoowatch_probe.protocol import Facts, PipelineOptions
from zoowatch_probe.server.threads import allowed_threads
from zoowatch_probe.trace import Inspection, Trace

_DUMPS = Path("dumps").absolute()
_VERIFIERS = {"tflite": logs.MLIR, "xla": logs.HLO}  # by pipeline
# The lines of an error that only say where it arose.
_WHEREABOUTS = re.compile(r'\s*(File "|Graph execution|Detected at node|\[\[)|    ')
_ILL_TYPED = re.compile(
    r"hlo verifier|hlo-verifier|during context \[|failed to verify|op (operand|result) #\d+ must"
)


class TensorFlowAdapter(Manifest):
    formats = ("saved-model", "keras", "keras-builder", "tflite", "mlir")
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
        self._switches: dict[str, Any] = {}  # that turn Grappler's optimizers off
        self._verifier: str | None = None  # the pipeline's, if it is trusted
        self._error: str | None = None  # the one that ended the stage
        shutil.rmtree(_DUMPS, ignore_errors=True)
        os.environ["TF_DUMP_GRAPH_PREFIX"] = str(_DUMPS / "graphs")

    @classmethod
    def trusted_checkers(cls) -> list[str]:
        trusted = list(filter(verifiers.is_trusted, _VERIFIERS.values()))
        if grappler.is_trusted():
            trusted.insert(0, "graph")
        return trusted

    def accepts(self, pipeline: PipelineOptions) -> bool:
        switches = grappler.switches_against(pipeline["disabled"])
        if switches is None or (switches and pipeline["variant"]):
            return False
        # These decide how the model is loaded.
        self._variant = pipeline["variant"]
        self._switches = switches
        return super().accepts({**pipeline, "disabled": ()})

    def load(self, model: ModelFile) -> Any:
        if model.format == "tflite":
            if self._variant:
                raise Skip("A TFLite file has been through the converter, and can only be run.")
            with self.trace.running("Interpreter"):
                return tf.lite.Interpreter(
                    model_content=model.path.read_bytes(), num_threads=allowed_threads()
                )
        if model.format == "mlir":
            if self._variant == "tflite":
                raise Skip("The TFLite converter does not read MLIR text.")
            self._variant = "xla"  # Nothing else in TensorFlow reads it.
        verifier = _VERIFIERS.get(self._variant or "")
        if verifier and self.trace.inspecting:
            with self.trace.untimed(), self.trace.our_work():
                if verifiers.is_trusted(verifier):
                    self._verifier = verifier
        if model.format == "mlir":
            return stablehlo.load(model)
        keras = None
        if model.format != "saved-model":
            keras = models.keras_model(model)
            # Where our Keras cannot read the file, the build's own stands in for it.
            self.baseline_is_unoptimised = model.is_unread
        if self._variant is None:
            folder = frameworks.export_keras(keras) if keras else model.path.parent
            try:
                self._served = Served(folder, self._switches)
            except NoSignature as error:
                raise Skip(str(error)) from error
        return models.Loaded(model, keras)

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        if self._variant != "tflite":
            return module
        if module.keras:
            converter = tf.lite.TFLiteConverter.from_keras_model(module.keras)
        else:
            converter = tf.lite.TFLiteConverter.from_saved_model(str(module.model.path.parent))
        # Releases have each of these under one of two names.
        options = {
            "enable_timing": True,
            "mlir_enable_timing": True,
            "ir_dump_dir": str(_DUMPS / "mlir"),
            "mlir_dump_dir": str(_DUMPS / "mlir"),
            "elide_elementsattrs_if_larger": 16,
            "mlir_elide_elementsattrs_if_larger": 16,
        }
        for name, value in options.items():
            if hasattr(converter, name):
                setattr(converter, name, value)
        content = converter.convert()
        shutil.rmtree(_DUMPS / "mlir", ignore_errors=True)
        return module, content

    def compile(self, module: Any, runnable: bool) -> Any:
        if self._served:
            return models.session_binder(self._served.prepare())
        if isinstance(module, stablehlo.Loaded):
            return stablehlo.binder(module)
        if self._variant == "xla":
            # XLA compiles for the sizes of the inputs that it is called with.
            if read_facts(module.model.case)["dynamic"]:
                self.trace.send(Facts(frozen=True))
            return models.xla_binder(module)
        if self._variant == "tflite":
            loaded, content = module
            return models.converted_binder(loaded, content)
        with self.trace.running("allocate_tensors"):
            module.allocate_tensors()
        return lambda inputs: Program(tflite_runs.bound(module, inputs))

    def inputs_of(self, module: Any) -> list[Input]:
        return models.keras_inputs(module.keras)

    def baseline(self, imported: Any, inputs: list[Value], names: list[str]) -> list[Value] | None:
        if not self.baseline_is_unoptimised:
            return None
        return models.eager_outputs(imported.keras, inputs)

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
        passes = _passes_in(console.left_behind(), _inspect_nothing, usual_order=list, died=True)
        console.report(trace, passes)

    def explain(self, error: BaseException) -> Failure:
        outcome, message = super().explain(error)
        text = str(getattr(error, "message", "") or error)
        if outcome != "oom":
            gist = self._gist(text)
            if gist is not None:
                message = f"{type(error).__name__}: {gist}"
        is_unimplemented = isinstance(error, tf.errors.UnimplementedError)
        if isinstance(error, tf.errors.ResourceExhaustedError):
            outcome = "oom"
        elif is_unimplemented or re.search(self.unsupported, text, re.I):
            outcome = "unsupported"
        elif _ILL_TYPED.search(text):
            outcome = "ill-typed"
        return Failure(outcome, message)

    def _gist(self, text: str) -> str | None:
        """Return the lines of an error's `text` that say what is wrong, if it has any.

        TensorFlow's errors open with where the operator was defined.
        """
        lines = []
        for line in text.splitlines():
            if line.strip() and not _WHEREABOUTS.match(line):
                lines.append(line.strip())
        if not lines:
            return None
        first = lines[0]
        for line in lines:
            if re.search(f"error: |{self.unsupported}", line, re.I):
                first = line
                break
        first = re.sub(r"^.*?error: (loc\(.*\): )?", "", first)
        first = re.sub(r"graph __inference\S+", "the graph", first)
        return "\n".join([first, *lines[1:4]])

    def _report(self, lines: list[LogLine]) -> None:
        offset = self.trace.clock()[0] - time.time()
        with self.trace.untimed():
            passes = _passes_in(
                lines,
                inspect=self._inspector.inspect if self.trace.inspecting else _inspect_nothing,
                usual_order=self._usual_order,
                died=False,
                verifier=self._verifier,
                error=self._error,
            )
            console.report(self.trace, passes, offset)
            shutil.rmtree(_DUMPS, ignore_errors=True)
        self.trace.discount(sum(graph.dumping for graph in logs.grappler_graphs(lines)))

    def _usual_order(self) -> list[str]:
        """List this build's optimizers, as it runs them on a healthy graph."""

        def read(lines: list[LogLine]) -> None:
            graphs = logs.grappler_graphs(lines)
            steps = graphs[0].steps if graphs else []
            self._order = list(dict.fromkeys(step.name for step in steps))

        if self._order is None:
            with contextlib.suppress(Exception), console.captured(self.trace, read):
                _run_healthy_graph()
        return self._order or []


def _run_healthy_graph() -> None:
    with tf.Graph().as_default():
        x = tf.compat.v1.placeholder(tf.float32, [2])
        with tf.compat.v1.Session() as session:
            session.run(tf.sin(tf.cos(tf.exp(x)) * x), {x: [1, 2]})


def _inspect_nothing(dump: str | None) -> Inspection:
    return Inspection({})


def _passes_in(
    lines: list[LogLine],
    inspect: Callable[[str | None], Inspection],
    usual_order: Callable[[], list[str]],
    died: bool,
    verifier: str | None = None,
    error: str | None = None,
) -> list[LoggedPass]:
    """Return the passes of Grappler, MLIR and XLA in the log `lines`, with unfinished ones last.

    `died` says that the log ends with the process's death. `verifier` is the trusted checker, and
    `error` is what ended the stage. `inspect` and `usual_order` are as for `grappler.as_pass`.
    """
    graphs = logs.grappler_graphs(lines)
    passes = []
    for graph in graphs:
        is_open = died and graph is graphs[-1]
        passes.append(grappler.as_pass(graph, inspect, usual_order, is_open))
    stuck = logs.unfinished_mlir_pass(_DUMPS / "mlir")
    passes += logs.mlir_passes(lines, is_verified=verifier == logs.MLIR, unfinished=stuck)
    passes += logs.hlo_passes(lines, is_verified=verifier == logs.HLO, error=error)
    if stuck:
        passes.append(LoggedPass(stuck, time.time()))
    return sorted(passes, key=lambda logged: (logged.end is None, logged.start))

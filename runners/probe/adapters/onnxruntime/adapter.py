"""ONNX Runtime, against the reference and against the same build's unoptimised outputs.

Pass times come from the verbose log. They are wall times, and the logging slows the stage down.
"""

from __future__ import annotations

import json
import mmap
import re
import resource
import time
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, ClassVar, NamedTuple, Sequence

import numpy as np
import onnxruntime

from zoowatch_probe.adapter import Failure, Missing, ModelFile, Program, Skip
from zoowatch_probe.adapters.onnxruntime import culprits
from zoowatch_probe.adapters.onnxruntime.logs import (
    Transformer,
    is_past_transformers,
    placements_in,
    transformers_in,
)
from zoowatch_probe.adapters.onnxruntime.manifest import Manifest
from zoowatch_probe.adapters.onnxruntime.sessions import (
    CPU,
    one_node,
    reloaded_session,
    sample,
    session,
)
from zoowatch_probe.formats.cases import Value, read_facts
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.job import console
from zoowatch_probe.job.console import LogLine
from zoowatch_probe.protocol import CaseFacts, Facts, PipelineOptions
from zoowatch_probe.trace import Inspection, Trace

_NOISE = re.compile(r"\[ONNXRuntimeError\] : \d+ : |/\S+\.(?:cc|h):\d+ .*?\)(?: const)? ")
_ILL_TYPED = re.compile(r"InferenceError|Type Error|Type parameter|INVALID_GRAPH")
# Of a valid model, before any optimizer has run: a newer opset has added this to an operator.
_TOO_NEW = re.compile(r"Unrecognized attribute|Type Error: Type '.*' of input parameter .* invalid")
_ODD_TYPE = re.compile(r"map|bfloat|float[468]\D|int[24]\)")
# Above this many bytes in memory, a search would cost too much to be part of every failing job.
_LARGEST_SEARCHED = 1 << 30
# The session that a job is making, for its parent to search if it dies.
_UNDER_WAY = mmap.mmap(-1, 8192)


def _saturates() -> bool:
    """Tell whether uint8 × int8 products overflow here, as they do on x86 without VNNI."""
    model = one_node(b"MatMulInteger", (2, [4, 16]), (3, [16, 16]), (6, [4, 16]))
    feeds = {"a": np.full((4, 16), 255, np.uint8), "b": np.full((16, 16), 127, np.int8)}
    try:
        (sums,) = session(model, 0, CPU).run(None, feeds)
    except Exception:
        return False
    # Each of 8 pairs of products is cut to 16 bits. Any other wrong sum would be a fault.
    return bool((sums == 8 * (2**15 - 1)).all())


def _may_multiply_uint8_by_int8(facts: CaseFacts) -> bool:
    """Tell whether the model may do so, in an operator whose weights the reference shifts.

    See references/onnx_saturation.py.
    """
    operators = set(facts["operators"])
    dtypes = facts["dtypes"]
    products = operators & {"MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv"}
    # Without a zero point, which the QLinear operators require, QuantizeLinear makes uint8.
    makes_uint8 = "QuantizeLinear" in operators and any("Integer" in name for name in products)
    has_uint8 = "uint8" in dtypes or "DynamicQuantizeLinear" in operators or makes_uint8
    return bool(products) and "int8" in dtypes and has_uint8


class _SessionPlan(NamedTuple):
    """All that it takes to make a job's session again."""

    path: str
    level: int
    target: str
    reloads: bool

    def make_without(self, disabled: Sequence[str], verbose: bool = False) -> Any:
        make = reloaded_session if self.reloads else session
        return make(Path(self.path), self.level, self.target, verbose, disabled)


def _note_under_way(plan: _SessionPlan | None) -> None:
    _UNDER_WAY[:] = json.dumps(plan).encode().ljust(len(_UNDER_WAY), b"\0")


def _plan_under_way() -> _SessionPlan | None:
    fields = json.loads(_UNDER_WAY[:].rstrip(b"\0") or b"null")
    return _SessionPlan(*fields) if fields else None


def _cpu_first(providers: list[str]) -> tuple[str, ...]:
    return tuple(sorted(providers, key=lambda name: not name.startswith("CPU")))


class _NoNodes(NotImplementedError):
    """The provider loads, and takes none of the model's nodes."""


class OnnxRuntimeAdapter(Manifest):
    formats = ("onnx", "ort")
    targets = _cpu_first(onnxruntime.get_available_providers())
    baseline_is_unoptimised = True
    takes_stand_ins = True  # `bind` skips a model that has one.
    unsupported = (
        r"NOT_IMPLEMENTED|not (a )?registered|No Op registered|not (yet )?(support|implement)"
        r"|unsupported|only (\*guarantees\* )?support|contains compiled nodes"
    )

    _case: Path | None = None
    _level = 3
    _reloads = False
    _is_too_new = False
    _order: ClassVar[list[str]] = []  # of its transformers; empty if it logs none
    _ran: list[Transformer]

    @classmethod
    @lru_cache(maxsize=None)
    def trusted_checkers(cls) -> list[str]:
        def accepts(size: int) -> bool:
            try:
                return bool(session(sample(size), 0, CPU))
            except Exception:
                return False

        return ["onnx"] if accepts(2) and not accepts(3) else []

    @classmethod
    def preload(cls) -> None:
        """Make a first session, as registering all the kernels takes longer than a job."""
        cls.trusted_checkers()
        re.compile(cls.unsupported, re.IGNORECASE)  # `explain` finds it in the module's cache.
        lines: list[LogLine] = []
        # An error here is left for the jobs, each of which meets it again.
        with suppress(Exception), console.captured(Trace(2), lines.extend):
            session(sample(), 3, verbose=True).run(None, dict.fromkeys("ab", np.ones(2, "float32")))
        cls._order = [logged.name for logged in transformers_in(lines, finished=True)]

    @classmethod
    def known_operators(cls) -> dict[str, list[str]]:
        kernels = onnxruntime.capi.onnxruntime_pybind11_state.get_all_opkernel_def()
        names = {kernel.op_name for kernel in kernels if kernel.domain in ("", "ai.onnx.ml")}
        return {"onnx": sorted(names)}

    @classmethod
    def known_passes(cls) -> list[str]:
        return sorted(set(cls._order))

    def accepts(self, pipeline: PipelineOptions) -> bool:
        return super().accepts({**pipeline, "opt_level": None, "disabled": ()})

    def load(self, model: ModelFile) -> Any:
        began = self.trace.clock()
        self._case = model.case
        self._reloads = model.reload
        if self.trace.is_timed_alone:  # Against other compilers, our second session must not count.
            return model.path, None
        try:
            plain = session(model.path, 0, self.target)
        except Exception as error:
            self._check_provider_loads()
            is_valid = model.case and not read_facts(model.case)["invalid"]
            self._is_too_new = bool(is_valid and _TOO_NEW.search(str(error)))
            raise
        self.trace.imported("load", began, self._inspection)
        return model.path, plain

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        level = {"basic": 1, "extended": 2}.get(pipeline["variant"] or "", pipeline["opt_level"])
        self._level = 3 if level is None else min(level, 3)
        path, _ = module
        if self.trace.is_timed_alone:
            return self._plan(path).make_without(())
        disabled = []
        for name in pipeline["disabled"]:
            disabled += culprits.spellings_of(name)
        plan = None
        if self._searches():
            plan = self._plan(path)
        lines: list[LogLine] = []
        optimised = None
        _note_under_way(plan)
        try:
            with console.captured(self.trace, lines.extend):
                optimised = self._plan(path).make_without(disabled, verbose=True)
        finally:
            _note_under_way(None)
            with self.trace.untimed(), self.trace.our_work(), self.trace.at_once():
                self._report_transformers(lines, plan, finished=optimised is not None)
        if self.target != CPU:
            self._check_placement(placements_in(lines))
        return optimised

    def _plan(self, path: Path) -> _SessionPlan:
        return _SessionPlan(str(path), self._level, self.target, self._reloads)

    def _report_transformers(
        self, lines: list[LogLine], plan: _SessionPlan | None, finished: bool
    ) -> None:
        """Report the transformers in `lines`, with the guilty one unless the session `finished`."""
        self._ran = transformers_in(lines, finished)
        if not finished:
            culprit = self._mark_failed(self._ran, lines, plan)
            if culprit:
                self.trace.culprit = culprit.name
        changed = self._inspection()._replace(changed=True)
        unchanged = changed._replace(changed=False)
        for transformer in self._ran:
            transformer.inspection = changed if transformer.has_changed else unchanged
        console.report(self.trace, self._ran)

    def compile(self, module: Any, runnable: bool) -> Any:
        return module  # Its kernels are prebuilt.

    def inputs_of(self, module: Any) -> list[Input]:
        path, plain = module
        inputs = []
        for value in (plain or session(path, 0, self.target)).get_inputs():
            match = re.fullmatch(r"tensor\((\w+)\)", value.type)
            if not match or match[1] == "string" or _ODD_TYPE.search(value.type):
                raise Skip(f"We cannot make up the input {value.name}, a {value.type}.")
            dtype = np.dtype("float32" if match[1] == "float" else match[1])
            shape = ["" if size is None else size for size in value.shape]
            inputs.append(Input(value.name, dtype, shape))
        return inputs

    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        inputs_and_outputs = [*compiled.get_inputs(), *compiled.get_outputs()]
        for value in inputs_and_outputs:
            if _ODD_TYPE.search(value.type):
                raise Skip(f"We cannot hand ONNX Runtime a {value.type}, or read one back.")
        quiet = onnxruntime.RunOptions()
        quiet.log_severity_level = 4
        feeds = dict(zip(names, inputs))
        return Program(lambda: compiled.run(None, feeds, quiet))

    def baseline(self, imported: Any, inputs: list[Value], names: list[str]) -> list[Value] | None:
        if not self._level:
            return None  # The job itself ran unoptimised.
        _, unoptimised = imported
        return list(self.bind(unoptimised, inputs, names).call())

    def why_inexact(self) -> str | None:
        if self._case and _may_multiply_uint8_by_int8(read_facts(self._case)) and _saturates():
            return "ONNX Runtime's uint8 × int8 kernels saturate on this processor"
        return None

    @classmethod
    def after_death(cls, trace: Trace) -> None:
        lines = console.left_behind()
        plan = _plan_under_way()
        _note_under_way(None)
        ran = transformers_in(lines, finished=False)
        if not trace.was_killed:
            with trace.our_work():
                cls._mark_failed(ran, lines, plan)
        console.report(trace, ran)

    def pass_behind(self, imported: Any, is_right: Callable[[Any], bool]) -> str | None:
        def trial(disabled: Sequence[str]) -> bool:
            return is_right(self._plan(imported[0]).make_without(disabled))

        if not self._searches():
            return None
        culprit = culprits.behind_wrong_outputs(self._ran, trial)
        return culprit.name if culprit else None

    def _searches(self) -> bool:
        """Tell whether this job looks for the pass behind its failure."""
        variation = self.trace.snapshots.variation
        if variation.disabled:  # It is itself a trial of such a search.
            return False
        used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return variation.blames or used < _LARGEST_SEARCHED

    @classmethod
    def _mark_failed(
        cls, ran: list[Transformer], lines: list[LogLine], plan: _SessionPlan | None
    ) -> culprits.Culprit | None:
        """Find why the session of `plan` failed, and leave that transformer open, last in `ran`."""
        if plan is None:
            return None
        culprit = culprits.behind_failure(ran, cls._order, plan.make_without)
        is_open_already = bool(ran) and ran[-1].end is None
        # One that only made what a kernel then refused has itself ended well.
        if culprit is None or is_past_transformers(lines) or is_open_already:
            return culprit
        if not ran:
            ran.append(Transformer(culprit.transformer, time.time()))
        elif ran[-1].name != culprit.transformer:
            ran.append(Transformer(culprit.transformer, ran[-1].end or 0))
        ran[-1].end = None
        return culprit

    def explain(self, error: BaseException) -> Failure:
        if isinstance(error, _NoNodes):
            return Failure("unsupported", str(error))
        outcome, message = super().explain(error)
        if self._is_too_new:
            outcome = "unsupported"
        elif outcome == "error" and _ILL_TYPED.search(message):
            outcome = "ill-typed"
        message = re.sub(r"Load model from .*? failed:", "", _NOISE.sub("", message))
        if self.trace.culprit and not self._order:
            message = f"{message.rstrip()}\nThis release logs no passes."
        return Failure(outcome, message)

    def _check_provider_loads(self) -> None:
        """Raise Missing if the provider fails on any model, which is this machine's trouble."""
        if self.target == CPU:
            return
        logged: list[LogLine] = []
        try:
            with console.captured(self.trace, logged.extend):
                session(sample(), 0, self.target)
        except Missing:
            raise
        except Exception as error:
            errors = [line.text for line in logged if line.level == "E"]
            warnings = [line.text for line in logged if line.level == "W"]
            causes = [*errors, *warnings, str(error)]
            cause = re.sub(r"^FAIL : ", "", _NOISE.sub("", causes[0]).strip())
            raise Missing(
                f"{self.target} does not load on this machine: {cause[:1000].rstrip('.')}. "
                "Install its driver and libraries, name their folder as LD_LIBRARY_PATH under "
                "`env` in the compiler's config, or run on a node that has them."
            ) from error

    def _check_placement(self, placed: Counter[str]) -> None:
        """Check that the target was given nodes, by the counts `placed` on each provider.

        The CPU runs whatever the target does not take, and nothing else says so.
        """
        total = sum(placed.values())
        on_target = placed[self.target]
        others = ", ".join(sorted(name for name in placed if name != self.target))
        if not placed:
            raise Missing(
                f"This build's log does not say which nodes {self.target} was given, so the CPU "
                "may run them all. Use a build with verbose logging."
            )
        if not total:
            raise Skip(f"The optimised model has no node left for {self.target} to run.")
        if not on_target:
            raise _NoNodes(
                f"{self.target} takes none of the model's nodes; {others} would run them."
            )
        left = {f"nodes left to {name}": placed[name] for name in placed if name != self.target}
        self.trace.send(Facts(fallbacks=left))
        if on_target < total:
            self.trace.notes.append(
                f"{self.target} was given {on_target} of {total} nodes, and {others} the rest."
            )

    def _inspection(self) -> Inspection:
        return Inspection(dict.fromkeys(self.trusted_checkers(), ""))

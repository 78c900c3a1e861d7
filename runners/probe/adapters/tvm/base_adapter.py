"""The base class of the Relax and the Relay adapter."""

from __future__ import annotations

import contextlib
import sys
from abc import abstractmethod
from collections import Counter
from typing import Any, ClassVar

import numpy as np

from zoowatch_probe.adapter import Failure, GpuCode, Missing, ModelFile, Reach
from zoowatch_probe.adapters.tvm import errors, frontends, runtime
from zoowatch_probe.adapters.tvm.board import BoardRunner, Built
from zoowatch_probe.adapters.tvm.gpu_code import build_without_a_card, gpu_code_in
from zoowatch_probe.adapters.tvm.gpu_targets import with_architecture
from zoowatch_probe.adapters.tvm.instrument import Look, PassWatcher
from zoowatch_probe.adapters.tvm.manifest import Manifest
from zoowatch_probe.adapters.tvm.moved_names import transform
from zoowatch_probe.adapters.tvm.trusted_checkers import SAMPLE_SHAPE, Checker
from zoowatch_probe.adapters.tvm.user_passes import make_pass
from zoowatch_probe.factories import NoSuchPass
from zoowatch_probe.facts import Stage
from zoowatch_probe.formats.cases import Value
from zoowatch_probe.gpu.tools import ToolUnfit, file_in_wheel
from zoowatch_probe.protocol import Board, Description, Facts, PipelineOptions
from zoowatch_probe.static_types import Tensor, Types
from zoowatch_probe.trace import Inspection, Trace


class TvmAdapter(Manifest):
    dissects = True
    ir: ClassVar[str]  # "relax" or "relay"
    opt_level: ClassVar[int]

    def __init__(self, trace: Trace, target: str, look: Look) -> None:
        super().__init__(trace, target)
        self._look_in_ir = look
        self._watcher = PassWatcher(trace, self._look)
        self._disabled: list[str] = []
        self._level = self.opt_level
        self._board: BoardRunner | None = None
        # Whether the passes that run are on the imported model, and it is not yet lowered.
        self._follows_types = False

    @classmethod
    @abstractmethod
    def checkers(cls) -> dict[str, Checker | None]: ...

    @abstractmethod
    def _sample_module(self) -> Any:
        """Return a module that computes softmax(x + x)."""

    @abstractmethod
    def _build_for_board(self, module: Any) -> Built: ...

    @abstractmethod
    def _library(self) -> Any:
        """Return the runtime module that `compile` has built, which imports the devices'."""

    @abstractmethod
    def _convert(self, model: ModelFile, frontend: Any, content: Any) -> Any: ...

    @abstractmethod
    def _parse(self, text: str) -> Any: ...

    @abstractmethod
    def _as_module(self, model: Any) -> Any:
        """Return an IRModule for `model`, which a builder or the parser returned."""

    @abstractmethod
    def _composite_passes(self, patterns: str | None) -> list[Any]: ...

    @abstractmethod
    def _count_composites(self, module: Any) -> Counter[str]: ...

    @abstractmethod
    def _count_operators(self, module: Any) -> tuple[Counter[str], Counter[str]]:
        """Count the calls of each operator in `module`: inside composites, and outside them."""

    @abstractmethod
    def _tensors_of(self, module: Any, seen: Inspection) -> tuple[list[Any], list[Any]] | None:
        """Return the values and outputs of `module`, each as the fields of a `Tensor`.

        That is None if `module`, in which this was `seen`, has no news of the model's types.
        """

    @classmethod
    def describe(cls) -> Description:
        return {**super().describe(), "formats": ["builder", cls.ir, *frontends.FRONTENDS[cls.ir]]}

    @classmethod
    def trusted_checkers(cls) -> list[str]:
        return sorted(name for name, checker in cls.checkers().items() if checker)

    @classmethod
    def known_operators(cls) -> dict[str, list[str]]:
        return frontends.known_operators(cls.ir)

    @classmethod
    def preload(cls) -> None:
        errors.keep_error_types()
        cls.checkers()
        for model_format in frontends.FRONTENDS[cls.ir]:
            if "torch" in model_format and "torch" not in sys.modules:
                continue
            # A job that needs a broken frontend meets the error again, and reports it.
            with contextlib.suppress(Exception):
                frontends.warm_up(cls.ir, model_format)

    def use_board(self, board: Board) -> None:
        self._board = BoardRunner(board, self.target, self.trace, self._sample_for_board)

    def _sample_for_board(self) -> tuple[Built, list[Value], list[Value]]:
        """Build the sample for the board, and return it with its inputs and outputs.

        Its passes are not reported as the job's, and all run, whichever the job has disabled.
        """
        self._watcher.active = False
        disabled = self._disabled
        self._disabled = []
        try:
            module, inputs, outputs = self.sample()
            return self._build_for_board(module), inputs, outputs
        finally:
            self._disabled = disabled

    def reach(self) -> Reach:
        if not self._board:  # A board's architecture is the user's to name.
            self.target = with_architecture(self.target)
        reach = runtime.reach_of(self.target, on_board=bool(self._board))
        if reach.stage != Stage.TRANSFORM:
            runtime.check_processor(self.target, self.trace)
        return reach

    def accepts(self, pipeline: PipelineOptions) -> bool:
        return pipeline["variant"] is None

    def sample(self) -> tuple[Any, list[Value], list[Value]]:
        x = np.random.RandomState(0).uniform(-1, 1, SAMPLE_SHAPE).astype(np.float32)
        powers = np.exp(x + x)
        return self._sample_module(), [x], [powers / powers.sum(axis=-1, keepdims=True)]

    def load(self, model: ModelFile) -> Any:
        began = self.trace.clock()
        if model.format == "builder":
            name = model.function
            module = self._as_module(frontends.call_builder(self.ir, model))
        elif model.format == self.ir:
            name = "parse"
            module = self._as_module(self._parse(model.path.read_text("utf-8-sig")))
        else:
            frontend = frontends.find_frontend(self.ir, model.format)
            with self.trace.untimed():
                content = frontends.read_model(model)
            began = self.trace.clock()
            name = frontend.__name__
            module = self._convert(model, frontend, content)
        self._follows_types = True
        self.trace.imported(str(name), began, lambda: self._look(module, "", after=True))
        return module

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        if pipeline["opt_level"] is not None:
            self._level = pipeline["opt_level"]
        passes = self._passes_of(pipeline)
        self.trace.send(Facts(pipeline_passes=[str(step.info.name) for step in passes]))
        passes = [step for index, step in enumerate(passes) if index not in pipeline["omit"]]
        snapshots = self.trace.snapshots
        most_composites: Counter[str] = Counter()
        inside = outside = None
        with self._context(), self._target_scope():
            for step in passes:
                if snapshots.stopped_at is not None:
                    break
                module = step(module)
                # Count after each pass, as a later one may lower the composites away.
                with self.trace.untimed(), contextlib.suppress(Exception):
                    composites = self._count_composites(module)
                    most_composites |= composites
                    if composites or (pipeline["composite"] and not most_composites):
                        inside, outside = self._count_operators(module)
        if passes:
            facts = Facts(composites=most_composites, offloaded=inside, left_behind=outside)
            self.trace.send(facts)
        self._disabled = list(pipeline["disabled"])
        if snapshots.stopped_at is not None:
            return snapshots.stopped_at
        return module

    def _passes_of(self, pipeline: PipelineOptions) -> list[Any]:
        passes = [make_pass(step) for step in pipeline["steps"]]
        if pipeline["composite"]:
            try:
                passes += self._composite_passes(pipeline["patterns"])
            except LookupError as error:
                # composite.py imports none of our types, so it raises a plain LookupError.
                if type(error) is LookupError:
                    raise NoSuchPass(*error.args) from None
                raise
        return passes

    def _prepare_to_compile(self, runnable: bool) -> None:
        if runnable or not runtime.is_gpu(self.target):
            return
        target = runtime.parse_target(self.target)
        try:
            build_without_a_card(target, file_in_wheel)
        except ToolUnfit as unfit:
            raise Missing(str(unfit)) from unfit
        if target.kind.name == "rocm":
            processor = target.attrs["mcpu"]
            self.trace.notes.append(f"TVM compiles it for {processor}. It was not linked.")

    def gpu_code(self) -> list[GpuCode]:
        if not runtime.is_gpu(self.target):
            return []
        pieces = gpu_code_in(self._library(), runtime.parse_target(self.target))
        return list(map(GpuCode._make, pieces))

    def render(self, subject: Any) -> str:
        if isinstance(subject, str):
            return subject
        if self.ir == "relay":
            return str(subject.astext(show_meta_data=False))
        return str(subject.script())

    def explain(self, error: BaseException) -> Failure:
        return errors.explain(error)

    def operator_under_way(self, error: BaseException) -> str | None:
        return frontends.operator_under_way(error)

    def close(self) -> None:
        self._watcher.stop()

    def _look(self, module: Any, name: str, after: bool) -> Inspection:
        """Inspect `module`, before or `after` the pass `name`, and keep its IR for printing."""
        with self._watcher.paused():  # A checker may run a pass of its own.
            inspection = self._look_in_ir(module, name, after)
        types = self._types_in(module, inspection) if after else None
        return inspection._replace(subject=_held(module), types=types)

    def _types_in(self, module: Any, seen: Inspection) -> Types | None:
        """Return the types in `module`, if they are news. Ill-formed IR has none to rely on."""
        is_sound = self.ir in seen.checks and not seen.checks[self.ir]
        if not self._follows_types or not is_sound:
            return None
        tensors = self._tensors_of(module, seen)
        if tensors is None:
            return None
        values, outputs = tensors
        return Types(list(map(Tensor._make, values)), list(map(Tensor._make, outputs)))

    def _context(self) -> Any:
        return transform.PassContext(opt_level=self._level, disabled_pass=self._disabled)

    def _target_scope(self) -> Any:
        """Return a scope for the job's target, which passes such as DispatchSortScan read."""
        if self.reach().stage == Stage.TRANSFORM:
            return contextlib.nullcontext()
        return runtime.parse_target(self.target)


def _held(module: Any) -> Any:
    """Copy `module` if it can be, as a pass in Python may change the very one that it is given."""
    if hasattr(module, "clone"):
        return module.clone()
    return module

"""What the Relax and the Relay adapter share."""

from __future__ import annotations

import contextlib
import sys
from abc import abstractmethod
from collections import Counter
from typing import Any, ClassVar

import numpy as np

from zoowatch_probe.adapter import Failure, ModelFile, Reach
from zoowatch_probe.adapters.tvm import errors, frontends, runtime
from zoowatch_probe.adapters.tvm.board import BoardRunner, Built
from zoowatch_probe.adapters.tvm.instrument import Look, PassWatcher
from zoowatch_probe.adapters.tvm.manifest import Manifest
from zoowatch_probe.adapters.tvm.names import transform
from zoowatch_probe.adapters.tvm.soundness import SAMPLE_SHAPE, Checker
from zoowatch_probe.adapters.tvm.user_passes import make_pass
from zoowatch_probe.factories import NoSuchPass
from zoowatch_probe.formats.cases import Value
from zoowatch_probe.protocol import Board, Description, Facts, PipelineOptions
from zoowatch_probe.trace import Trace


class TvmAdapter(Manifest):
    dissects = True
    ir: ClassVar[str]  # "relax" or "relay"
    opt_level: ClassVar[int]

    def __init__(self, trace: Trace, target: str, look: Look) -> None:
        super().__init__(trace, target)
        self._look: Look = lambda module, *when: look(module, *when)._replace(subject=_held(module))
        self._watcher = PassWatcher(trace, self._look)
        self._disabled: list[str] = []
        self._level = self.opt_level
        self._board: BoardRunner | None = None

    @classmethod
    @abstractmethod
    def checkers(cls) -> dict[str, Checker | None]: ...

    @abstractmethod
    def _sample_module(self) -> Any:
        """softmax(x + x)."""

    @abstractmethod
    def _build_for_board(self, module: Any) -> Built: ...

    @abstractmethod
    def _convert(self, model: ModelFile, frontend: Any, content: Any) -> Any: ...

    @abstractmethod
    def _parse(self, text: str) -> Any: ...

    @abstractmethod
    def _as_module(self, made: Any) -> Any:
        """From what a builder or the parser returned."""

    @abstractmethod
    def _composite_passes(self, patterns: str | None) -> list[Any]: ...

    @abstractmethod
    def _count_composites(self, module: Any) -> Counter[str]: ...

    @abstractmethod
    def _count_operators(self, module: Any) -> tuple[Counter[str], Counter[str]]:
        """The calls inside composites, and those outside them."""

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
        wanted = [
            each
            for each in frontends.FRONTENDS[cls.ir]
            if "torch" not in each or "torch" in sys.modules
        ]
        for model_format in wanted:
            # A job that needs a broken frontend meets the error again, and reports it.
            with contextlib.suppress(Exception):
                frontends.warm_up(cls.ir, model_format)

    def use_board(self, board: Board) -> None:
        self._board = BoardRunner(board, self.target, self.trace, self._sample_for_board)

    def _sample_for_board(self) -> tuple[Built, list[Value], list[Value]]:
        """Its passes are none of the job's, and a variant of the job leaves none of them out."""
        self._watcher.active, disabled, self._disabled = False, self._disabled, []
        try:
            module, inputs, outputs = self.sample()
            return self._build_for_board(module), inputs, outputs
        finally:
            self._disabled = disabled

    def reach(self) -> Reach:
        reach = runtime.reach_of(self.target, on_board=bool(self._board))
        if reach.stage != "transform":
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
            name, module = model.function, self._as_module(frontends.call_builder(self.ir, model))
        elif model.format == self.ir:
            name, module = "parse", self._as_module(self._parse(model.path.read_text("utf-8-sig")))
        else:
            frontend = frontends.find_frontend(self.ir, model.format)
            with self.trace.untimed():
                content = frontends.read_model(model)
            began = self.trace.clock()
            name, module = frontend.__name__, self._convert(model, frontend, content)
        self.trace.imported(str(name), began, lambda: self._look(module, "", True))
        return module

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        if pipeline["opt_level"] is not None:
            self._level = pipeline["opt_level"]
        passes = [make_pass(step) for step in pipeline["steps"]]
        if pipeline["composite"]:
            try:
                passes += self._composite_passes(pipeline["patterns"])
            except LookupError as error:  # composite.py has none of our types.
                raise NoSuchPass(*error.args) if type(error) is LookupError else error from None
        self.trace.send(Facts(pipeline_passes=[str(each.info.name) for each in passes]))
        passes = [each for index, each in enumerate(passes) if index not in pipeline["omit"]]
        snapshots = self.trace.snapshots
        most: Counter[str] = Counter()
        inside = outside = None
        with self._context(), self._target_scope():
            for each in passes:
                if snapshots.stopped_at is not None:
                    break
                module = each(module)
                # After each pass, as a later one may lower the composites away.
                with self.trace.untimed(), contextlib.suppress(Exception):
                    most |= (found := self._count_composites(module))
                    if found or (pipeline["composite"] and not most):
                        inside, outside = self._count_operators(module)
        if passes:
            self.trace.send(Facts(composites=most, offloaded=inside, left_behind=outside))
        self._disabled = list(pipeline["disabled"])
        return module if snapshots.stopped_at is None else snapshots.stopped_at

    def render(self, subject: Any) -> str:
        return str(subject.astext(show_meta_data=False) if self.ir == "relay" else subject.script())

    def explain(self, error: BaseException) -> Failure:
        return errors.explain(error)

    def operator_under_way(self, error: BaseException) -> str | None:
        return frontends.operator_under_way(error)

    def close(self) -> None:
        self._watcher.stop()

    def _context(self) -> Any:
        return transform.PassContext(opt_level=self._level, disabled_pass=self._disabled)

    def _target_scope(self) -> Any:
        """Passes such as DispatchSortScan read the current target."""
        if self.reach().stage == "transform":
            return contextlib.nullcontext()
        return runtime.parse_target(self.target)


def _held(module: Any) -> Any:
    """A pass written in Python may change the very module that it is given."""
    return module.clone() if hasattr(module, "clone") else module

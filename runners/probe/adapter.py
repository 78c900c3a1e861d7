"""What the probe needs from a compiler."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .cases import Value
from .references.reader import Input
from .trace import Trace


class Skip(Exception):
    """The job cannot apply: the compiler has no such frontend, or we cannot feed this input."""


class Missing(Exception):
    """The build lacks something of ours, such as a frontend's package."""


class ModelFile(NamedTuple):
    format: str
    path: Path
    shapes: dict[str, list[int]]  # for the inputs whose dynamic dimensions are to be fixed
    function: str | None = None  # a builder's


class Failure(NamedTuple):
    outcome: str  # "unsupported", "ill-typed", "oom", "skipped" or "error"
    message: str


class Reach(NamedTuple):
    """The last stage that can be run for a target, and why no later one can."""

    stage: str
    reason: str | None = None


class Program(NamedTuple):
    """A compiled model with its inputs in place."""

    call: Callable[[], Any]
    read: Callable[[Any], list[Value]]


class Adapter(ABC):
    """One is made for each job, in that job's process. It reports pass runs to `trace`."""

    def __init__(self, trace: Trace, target: str) -> None:
        self.trace = trace
        self.target = target

    @classmethod
    @abstractmethod
    def describe(cls) -> dict[str, Any]:
        """`version`, the `file` that the compiler loaded from, and the trusted `checkers`."""

    @classmethod
    @abstractmethod
    def preload(cls) -> None:
        """Do once, before forking, what every job would otherwise do."""

    @abstractmethod
    def reach(self) -> Reach:
        """Raises Skip for a target that the compiler does not know."""

    @abstractmethod
    def sample(self) -> tuple[Any, list[Value], list[Value]]:
        """A known-good module, its inputs, and its outputs."""

    @abstractmethod
    def load(self, model: ModelFile) -> Any:
        """The import stage."""

    @abstractmethod
    def inputs_of(self, module: Any) -> list[Input]:
        """For a model that only the compiler can read."""

    @abstractmethod
    def transform(self, module: Any, pipeline: dict[str, Any]) -> Any:
        """The transform stage."""

    @abstractmethod
    def compile(self, module: Any, runnable: bool) -> Any:
        """The codegen stage, with any work that the compiler leaves until loading."""

    @abstractmethod
    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        """Raises Skip for an input that cannot be handed over."""

    @abstractmethod
    def explain(self, error: BaseException) -> Failure:
        """What the compiler's exception means."""

    @abstractmethod
    def close(self) -> None:
        """Stop watching the compiler. Only a process that goes on to fork needs to."""

"""What the probe needs from a compiler. Only `load`, `compile` and `bind` have no default."""

from __future__ import annotations

import contextlib
import importlib
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Callable, ClassVar, ContextManager, Iterator, NamedTuple

from zoowatch_probe.facts import Cause, Stage, Wrong
from zoowatch_probe.formats.cases import Value, read_facts
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.protocol import Board, Description, PipelineOptions
from zoowatch_probe.trace import Trace

# How MLIR words what an operator's verifier refuses, as in "'tfl.add' op operands don't …".
MLIR_VERIFIER = re.compile(r"'\w+\.[\w.]+' op (?!is |was |failed to (legalize|convert|lower))")


class _Refusal(Exception):
    """Ends a job with a reason in words. `cause` is for a reason that the driver must recognise."""

    def __init__(self, *reason: object, cause: Cause | None = None) -> None:
        super().__init__(*reason)
        self.cause = cause


class Skip(_Refusal):
    """The job cannot apply: the compiler has no such frontend, or we cannot feed this input."""


class Missing(_Refusal):
    """The build lacks something of ours, such as a frontend's package."""


class UncallablePass(Missing):
    """The config names something that exists, but that cannot serve as a pass."""

    def __init__(self, reason: str) -> None:
        message = f"A pass in the config cannot be called: {reason}"
        super().__init__(message, cause=Cause.UNCALLABLE_PASS)


class BoardLost(BaseException):
    """The board, or the way to it, has failed. No handler for the compiler's errors may take it."""


class ModelFile(NamedTuple):
    format: str
    path: Path
    # For the inputs whose dynamic dimensions are to be fixed. If it does so, an adapter must send
    # the fact `frozen`.
    shapes: dict[str, list[int]]
    function: str | None = None  # a builder's
    inputs: tuple[Input, ...] = ()  # as they will be fed, where that is known
    case: Path | None = None
    entry: str | None = None  # the function to run, in a module that may have several
    decompose: bool = True  # whether a frontend may decompose an exported program first
    reload: bool = False  # whether to save the compiled model, and run what is loaded back
    keep_weights: bool = False  # whether a frontend is to keep the weights as parameters
    may_share_code: bool = False  # whether the job may use what `compile_together` has left
    checkpoint: Path | None = None  # the folder that a builder is called with
    dtype: str | None = None  # and `trust`: how a pretrained model is loaded
    trust: bool = False

    @property
    def is_unread(self) -> bool:
        """Whether no reference has opened it, so that only the compiler can tell its inputs."""
        return bool(self.case and read_facts(self.case)["recipe"])


class Failure(NamedTuple):
    outcome: str  # "unsupported", "ill-typed", "oom", "crash", "skipped", "untested" or "error"
    message: str


class FailedAssertion(NamedTuple):
    wrong: Wrong
    detail: str
    error: float | None = None  # the largest distance from an expected value


class Reach(NamedTuple):
    """The last stage that can be run for a target, and why no later one can."""

    stage: Stage
    reason: str | None = None
    lacks_device: bool = False  # Another machine, or this one tomorrow, may go further.


class GpuCode(NamedTuple):
    """Code that a compiler leaves to a GPU's toolkit or driver."""

    language: str  # "cuda", "ptx", "spirv" or "opencl". Any other is reported as not compiled.
    content: bytes
    architecture: str = ""  # for the first two, as "sm_90"


class Program(NamedTuple):
    """A compiled model with its inputs in place."""

    call: Callable[[], Any]
    read: Callable[[Any], list[Value]] = list
    # On a board, and only there: the ms of some calls, by the board's clock.
    measure: Callable[[], list[float]] | None = None
    # Reads the inputs back after a call, if `bind` has copied them.
    inputs: Callable[[], list[Value]] | None = None


class Adapter(ABC):
    """One is made for each job, in that job's process. It reports pass runs to `trace`.

    It finds a compiler's features by inspecting it, as a commit has no version number to go by.
    """

    # Its manifest, which the driver reads as text. zoo/records/manifests.py lists the keys.
    module: ClassVar[str]
    targets: ClassVar[tuple[str, ...]] = ("cpu",)
    pipelines: ClassVar[tuple[str, ...]] = ()
    code_areas: ClassVar[tuple[tuple[str, ...], ...]] = ()

    formats: ClassVar[tuple[str, ...]] = ("onnx",)
    # Whether `transform` heeds `omit` and the snapshots' `stop_after`.
    dissects: ClassVar[bool] = False
    # Whether it hands a pipeline's `flags` to the compiler. If not, such a pipeline is skipped.
    takes_flags: ClassVar[bool] = False
    # Whether `baseline` is the build's own run with its optimizers off, or None for a job that ran
    # so itself. Outputs must then match the reference's too, and a mismatch says what is at fault.
    # `load` may set it for one job.
    baseline_is_unoptimised: bool = False
    # Whether it gets the dtypes that NumPy lacks as `stand_in` makes them, and not from ml_dtypes.
    takes_stand_ins: ClassVar[bool] = False
    # In the first line of an error, this means that the compiler does not implement something.
    unsupported: ClassVar[str] = r"not (yet )?(support|implement)|unsupported|unimplemented"

    def __init__(self, trace: Trace, target: str) -> None:
        self.trace = trace
        self.target = target

    @abstractmethod
    def load(self, model: ModelFile) -> Any:
        """Do the import stage: read `model`, and return the compiler's module."""

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        """Do the transform stage: apply `pipeline` to `module`, and return the result."""
        return module

    @abstractmethod
    def compile(self, module: Any, runnable: bool) -> Any:
        """Do the codegen stage. If `runnable`, also do the work that is left until loading."""

    def lower(self, module: Any) -> None:
        """Do at least as much of `compile` as runs the `code_areas`, for `coverage --code`."""
        self.compile(module, runnable=False)

    @abstractmethod
    def bind(self, compiled: Any, inputs: list[Value], names: list[str]) -> Program:
        """Put `inputs`, which have these `names`, in place. Raise Skip for one that cannot be."""

    @classmethod
    def describe(cls) -> Description:
        compiler = importlib.import_module(cls.module)
        return {
            "version": str(getattr(compiler, "__version__", "unknown")),
            "file": str(compiler.__file__),
            "dissects": cls.dissects,
            "formats": list(cls.formats),
            "checkers": cls.trusted_checkers(),
        }

    @classmethod
    def trusted_checkers(cls) -> list[str]:
        """Return the checkers that accept a known-good module and reject a known-bad one."""
        return []

    @classmethod
    def known_operators(cls) -> dict[str, list[str]]:
        """Return, by format, the operators that the frontends convert, for `zoowatch coverage`."""
        return {}

    @classmethod
    def known_passes(cls) -> list[str]:
        """Return the compiler's passes as they are named when they run, for `zoowatch coverage`."""
        return []

    @classmethod
    def preload(cls) -> None:
        """Do once, before forking, what every job would otherwise do. Start no threads."""
        importlib.import_module(cls.module)

    @classmethod
    def compile_together(cls, models: list[ModelFile]) -> None:
        """Compile at once what the next jobs, of these `models`, would else each compile alone.

        This runs in a fork of its own. A job that uses what it leaves must emit "code_shared".
        """
        return

    def reach(self) -> Reach:
        """Return how far a job can go for the target. Raise Skip if the compiler lacks it."""
        if self.target not in self.targets:
            known = ", ".join(self.targets)
            raise Skip(f"This compiler has no target {self.target}. It has: {known}.")
        return Reach(Stage.COMPARE)

    def use_board(self, board: Board) -> None:
        """Make `bind` give programs that run on `board`. This is called before `reach`."""
        raise Skip(f"This compiler cannot run on a board, and the target {board.name} is one.")

    def accepts(self, pipeline: PipelineOptions) -> bool:
        """Tell whether `transform` can apply `pipeline`. By default, none from the config can.

        Nor can one in which `blame` has `disabled` some of the compiler's own passes.
        """
        if pipeline["disabled"]:
            return False
        if pipeline["steps"] or pipeline["composite"] or pipeline["opt_level"] is not None:
            return False
        return pipeline["variant"] in (None, *self.pipelines)

    def sample(self) -> tuple[Any, list[Value], list[Value]] | None:
        """Return a known-good module, its inputs and its outputs. It is compiled before forking."""
        return None

    def inputs_of(self, module: Any) -> list[Input]:
        """Return the inputs of `module`, for a model that only the compiler can read."""
        raise Skip("We cannot tell this model's inputs.")

    def baseline(self, imported: Any, inputs: list[Value], names: list[str]) -> list[Value] | None:
        """Return outputs to expect instead of the reference's; see `baseline_is_unoptimised`."""
        return None

    def assertions(self) -> list[FailedAssertion | None]:
        """Return an item for each assertion that the model's first call reached. None: it held."""
        return []

    def pass_behind(self, imported: Any, is_right: Callable[[Any], bool]) -> str | None:
        """Return the pass without which the job is right, where its `baseline` is.

        `is_right` tests a variant of the `imported` module, as `compile` gives it.
        """
        return None

    def alternatives(self) -> Iterator[tuple[str, Any]]:
        """Yield each pass that was tried on its own, and its output as `compile` gives it."""
        return iter(())

    def why_inexact(self) -> str | None:
        """Say why, on this machine, an unoptimised `baseline` may miss the reference's values."""
        return None

    def imported_ir(self, module: Any) -> bytes | None:
        """Return bytes that are equal only for `module`s that compile alike. See `frontends`."""
        return None

    def generated_code(self) -> bytes | None:
        """Return what `compile` made, for telling whether two builds made the same."""
        return None

    def gpu_code(self) -> list[GpuCode]:
        """Return what `compile` left for a GPU vendor's compiler, in a job that is not run."""
        return []

    def render(self, subject: Any) -> str:
        """Return the text of `subject`, the IR that an `Inspection` holds."""
        return str(subject)

    def watching(self) -> ContextManager[object]:
        """Return a context for each stage, for a compiler that only logs its passes."""
        return contextlib.nullcontext()

    @classmethod
    def after_death(cls, trace: Trace) -> None:
        """Report what can still be learnt of a job whose process died."""

    def explain(self, error: BaseException) -> Failure:
        """Return the outcome and the message for `error`, which the compiler raised.

        The message's first line goes into the failure's signature, so rewording it changes ids.
        """
        text = str(error).strip()
        message = f"{type(error).__name__}: {text}" if text else type(error).__name__
        if isinstance(error, MemoryError) or "std::bad_alloc" in text:
            return Failure("oom", message)
        says_unsupported = re.search(self.unsupported, text.partition("\n")[0], re.IGNORECASE)
        if says_unsupported or isinstance(error, NotImplementedError):
            return Failure("unsupported", message)
        if MLIR_VERIFIER.search(text):
            return Failure("ill-typed", message)
        return Failure("error", message)

    def operator_under_way(self, error: BaseException) -> str | None:
        """Return the model's operator that a frontend was converting when it raised `error`."""
        return None

    def close(self) -> None:
        """Stop watching the compiler. Only a process that goes on to fork needs to."""

"""All that passes between the driver and a probe: options, requests, events and a case's facts.

The driver checks each event against these annotations, so a new field needs no other change there.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field, is_dataclass
from typing import Any, ClassVar, Dict, Literal, Optional, Sequence, TypedDict, Union

from zoowatch_probe.facts import AtFault, Cause, Compared, Phase, Stage, Wrong
from zoowatch_probe.static_types import Unknown

# On the driver, a file that is to travel. In the probe, its path on that machine.
File = Union[str, "os.PathLike[str]"]
# A checker's name, and "" if it accepts the IR, its diagnostic if not, None if it cannot tell.
Checks = Dict[str, Optional[str]]

_TYPE = "\0"  # No name of an input or a dimension is taken for this key.


def encode(message: Options | Request) -> str:
    def plain(value: Any) -> Any:
        if is_dataclass(value) and not isinstance(value, os.PathLike):
            return {_TYPE: type(value).__name__, **vars(value)}
        return os.fspath(value)

    return json.dumps(message, default=plain)


def decode(text: str | bytes) -> Any:
    def typed(fields: dict[str, Any]) -> Any:
        if _TYPE not in fields:
            return fields
        message_type = globals()[fields.pop(_TYPE)]
        return message_type(**fields)

    return json.loads(text, object_hook=typed)


# A probe has its checkout open as this, and the path of the commit's build is a link to it.
CHECKOUT_DESCRIPTOR = 250


@dataclass(frozen=True)
class Options:
    """What a probe loads before it forks."""

    service: str  # a module of ours with `start(options) -> Service`
    formats: Sequence[str] = ()  # of the models that a reference reads
    adapter: str = ""  # one of ours, with its variant after a dash; or a user's, as FILE:CLASS
    warm_up: str | None = None  # the target for which the adapter's sample is compiled once
    checkout: File | None = None  # a commit's
    packages: Sequence[str] = ()  # more folders to import from
    imports: Sequence[str] = ()  # slow ones, to be done once
    # In a probe for pytest: the compiler's module, which the tests must be the first to import.
    left_to_tests: str | None = None


@dataclass(frozen=True)
class Request:
    """Something that the driver asks of a probe. Each is served in a fork of its own."""


@dataclass(frozen=True)
class Describe(Request):
    """Asks what the build's compiler is and can do. It is answered by `Described`."""


@dataclass(frozen=True)
class TakeInventory(Request):
    """Asks which operators and passes a build has, as it is examined. `Inventory` answers it."""


@dataclass(frozen=True)
class Board:
    """Where a job's code is to run, instead of on the machine that compiles it."""

    name: str  # in [targets.NAME]
    address: str  # HOST:PORT
    is_tracker: bool
    key: str
    cross_compiler: Sequence[str]  # with its options
    wait: float  # seconds, for a session
    session_seconds: int  # TVM's C++ server dies of a fraction, even of 600.0.


@dataclass(frozen=True)
class CheckTarget(Request):
    target: str
    board: Board | None = None


@dataclass(frozen=True)
class SelfTest(Request):
    target: str


class FactoryCall(TypedDict):
    """A function that makes a pass: in a file, in a module, or else in the compiler."""

    function: str
    module: str | None
    file: File | None


class PipelineOptions(TypedDict):
    """What an adapter's `accepts` and `transform` get."""

    variant: str | None  # one of the adapter's `pipelines`
    steps: list[FactoryCall]
    flags: list[str]  # for the compiler's command line; only an adapter that `takes_flags` gets any
    composite: bool
    patterns: str | None
    opt_level: int | None
    omit: Sequence[int]  # and `disabled`: as in the `Variation`
    disabled: Sequence[str]


@dataclass(frozen=True)
class Variation:
    """How a job is changed in order to look into it."""

    ir: list[int] | str = field(default_factory=list)  # the pass runs to print, or "all"
    briefly: bool = False  # whether those are cut as for keeping
    stop_after: int | None = None  # the pass run whose module is compiled as it is
    omit: Sequence[int] = ()  # which of the pipeline's passes are left out
    disabled: Sequence[str] = ()  # and which of the compiler's
    blames: bool = False  # whether the adapter looks for a guilty pass, whatever that costs


@dataclass(frozen=True)
class Timed:
    """How a job is only timed: beside the same job on another build, or else alone."""

    core: int | None = None  # which the two share
    runs: bool = True
    ready_files: Sequence[File] = ()  # its own first


class Metric(TypedDict):
    function: str  # one of ours, or one in the file
    file: File | None
    threshold: float


@dataclass(frozen=True)
class RunJob(Request):
    model: File
    beside: list[str]  # the files that it needs, from its folder
    format: str
    function: str | None  # a builder's
    case: File
    frozen: bool
    run: bool
    rtol: float | None
    atol: float | None
    target: str
    pipeline: PipelineOptions
    variation: Variation = field(default_factory=Variation)
    timing: Timed | None = None
    metric: Metric | None = None
    entry: str | None = None  # the function to run, in a module that may have several
    decompose: bool = True
    reload: bool = False
    keep_weights: bool = False
    checkpoint: File | None = None  # the folder that a builder is called with
    dtype: str | None = None
    trust: bool = False
    hashes_import: bool = False  # whether it tells which IR the model was imported to
    only_imports: bool = False
    may_share_code: bool = False  # whether it may use what `CompileTogether` has left
    test: str | None = None  # its id in the file `model`, which a commit may lack
    test_folder: File | None = None  # from which pytest is run
    test_content: str | None = None  # a digest of the test's files
    board: Board | None = None


@dataclass(frozen=True)
class ListCode(Request):
    """Asks what the `arcs` of many `CodeRun`s leave unreached. It is answered by `CodeListed`."""

    arcs: dict[str, list[tuple[int, int]]]


@dataclass(frozen=True)
class CompileTogether(Request):
    """Names the next jobs, whose code may be cheaper to compile at once. It has no answer."""

    jobs: list[RunJob]


@dataclass(frozen=True)
class CollectTests(Request):
    """Asks which pytest tests there are under `path`. It is answered by `Collected`."""

    path: File
    folder: File  # from which pytest is run


class InputSettings(TypedDict):
    """The settings of [models.NAME] that decide a case."""

    shapes: dict[str, list[int]]
    dims: dict[str, int | list[int]]
    signature: str | None
    dynamic: bool
    inputs: dict[str, str]
    outputs: list[str]
    ranges: dict[str, tuple[float, float]]
    seed: int
    run: bool
    cross_check: bool
    decompose: bool
    dtype: str | None
    trust: bool


@dataclass(frozen=True)
class DataFiles:
    inputs: Sequence[File] = ()
    outputs: Sequence[File] = ()
    by_name: bool = False  # and `name`: as in the driver's `DataSet`
    name: str | None = None


@dataclass(frozen=True)
class WriteCase(Request):
    """Asks for a model's case file. It is answered by `Finished`, as the next four are."""

    model: File
    format: str
    function: str | None
    checkpoint: File | None
    case: File
    data_sets: list[DataFiles]
    settings: InputSettings
    death: str | None = None  # how the reference died on this model, which it then does not run


@dataclass(frozen=True)
class WriteCases(Request):
    """Asks for the cases of small models, for each of which a fork would cost too much."""

    cases: list[WriteCase]


@dataclass(frozen=True)
class WriteInnerValues(Request):
    """Asks for the values inside an ONNX model, for its case's first inputs."""

    original: WriteCase
    into: File


@dataclass(frozen=True)
class Convert(Request):
    original: WriteCase
    to: str
    into: File
    rtol: float | None
    atol: float | None


@dataclass(frozen=True)
class Generate(Request):
    suites: File  # the folder of the generators' package
    generator: str
    folder: File


class CaseFacts(TypedDict, total=False):
    """The first line of a case file. One of inner values has only `names`."""

    readable: bool
    invalid: str | None  # why the model is at fault
    mistake: str  # why the model's `data` does not fit it
    warning: str | None
    subgraph: int  # of a TFLite file, the one that is tested
    unfed: str | None  # why it has no inputs
    uncompared: str | None  # why it has no expected outputs
    random: bool
    names: list[str]  # of the inputs
    signature: list[tuple[str, str, list[int]]]  # the name, dtype and shape of those with a shape
    output_names: list[str]
    given: bool  # whether the expected outputs came with it
    recipe: InputSettings | None  # where the job has to make up the inputs
    dynamic: bool  # whether it leaves some input's size open
    shapes: dict[str, list[int]]  # the sizes to fix for those
    open_axes: list[list[int]]  # by input, those whose size is not to be fixed
    phase: Phase | None  # for a language model, whose first output is then its logits
    repeatable: bool  # whether a call leaves its inputs alone, and the next gives the same outputs
    has_other_set: bool  # whether its last data set is ours, with a variation of the first's inputs
    operators: list[str]
    dtypes: list[str]


class Survey(TypedDict):
    python: str
    platform: str
    packages: dict[str, str]
    origin: str | None  # the file that the compiler would load from
    import_path: list[str]  # without Python's own library


class Description(TypedDict):
    version: str
    file: str
    dissects: bool
    formats: list[str]
    checkers: list[str]


class LayerTime(TypedDict):
    name: str
    ms: float


MOST_OUTPUTS = 256  # of a job, that get a summary


class OutputSummary(TypedDict):
    """What is kept of one output, over all the data sets. What is not finite is None."""

    name: str
    digest: str
    whole: bool  # whether the sample has every value
    sample: list[float | None]
    error: float | None  # the largest
    tolerance: float | None  # the most that any of its values may be off


class Checksums(TypedDict):
    """What stands for one output of a model with no reference, for the next build to match."""

    type: str  # its dtype and shape
    sums: list[float]
    allowed: list[float]  # how far rounding can move each sum


class Tokens(TypedDict):
    """At how many places a language model chose the reference's next token, or another."""

    phase: Phase
    same: int
    near_ties: int  # another, where rounding could close the gap
    other: int


class FunctionCode(TypedDict):
    """The statements and branches of one function, with those of the functions inside it."""

    area: str
    file: str  # from the folder of the compiler's module
    name: str
    lines: list[int]  # on which its statements begin
    unreached: list[int]
    branches: int
    branches_run: int


class Event:
    """One line of JSON, with its `kind` under "event". A `clock` is wall and CPU seconds."""

    kind: ClassVar[str]


@dataclass
class Loaded(Event):
    kind = "ready"


@dataclass
class Forked(Event):
    kind = "child"
    pid: int


@dataclass
class Exited(Event):
    kind = "exit"
    code: int  # a signal is negative
    peak_memory: float


@dataclass
class StageBegan(Event):
    kind = "stage"
    name: Stage
    clock: tuple[float, float]


@dataclass
class StageEnded(Event):
    kind = "stage_end"
    clock: tuple[float, float]


@dataclass
class PassBegan(Event):
    kind = "pass"
    name: str
    clock: tuple[float, float]
    checks: Checks


@dataclass
class PassEnded(Event):
    kind = "pass_end"
    clock: tuple[float, float]
    checks: Checks
    fingerprint: str | None
    changed: bool | None = None


@dataclass
class PassSwallowed(Event):
    kind = "pass_swallowed"
    message: str | None


@dataclass
class IrPrinted(Event):
    kind = "ir"
    seq: int
    name: str
    side: Literal["before", "after"]
    packed: str


@dataclass
class LogCut(Event):
    kind = "log_cut"


@dataclass
class CodeShared(Event):
    """The job takes code that was compiled together with that of other jobs."""

    kind = "code_shared"


@dataclass
class BoardCall(Event):
    """The job turns to a board, or is back from it."""

    kind = "board"
    name: str
    under_way: bool


@dataclass
class Waited(Event):
    """The job has waited for a board. That does not count towards its limit."""

    kind = "waited"
    seconds: float


@dataclass
class Facts(Event):
    """Each field that is set goes into the attempt's field of that name, but for the last two."""

    kind = "facts"
    goal: Stage | None = None
    outdated: bool | None = None
    frozen: bool | None = None
    imported: str | None = None
    pipeline_passes: list[str] | None = None
    composites: dict[str, int] | None = None
    fallbacks: dict[str, int] | None = None
    unknown_types: list[Unknown] | None = None
    offloaded: dict[str, int] | None = None
    left_behind: dict[str, int] | None = None
    code: str | None = None
    latencies_ms: list[float] | None = None
    layers: list[LayerTime] | None = None
    max_error: float | None = None
    relative_error: float | None = None
    drift: float | None = None
    score: float | None = None
    tokens: Tokens | None = None
    outputs: list[OutputSummary] | None = None
    checksums: list[Checksums] | None = None
    compared: Compared | None = None
    invalid: str | None = None
    threads: int | None = None


@dataclass
class JobEnded(Event):
    """The job's outcome. Its `message` is for people, and verdicts read the typed fields."""

    kind = "end"
    outcome: str
    message: str | None = None
    diagnostic: str | None = None
    right_without: str | None = None  # the pass without which the job does not fail
    wrong: Wrong | None = None
    at_fault: AtFault | None = None
    converting: str | None = None  # the operator on which a frontend failed
    cause: Cause | None = None


@dataclass
class ResidentFiles(Event):
    """At the end of a job that is timed beside another, so many bytes of it were pages of files."""

    kind = "resident_files"
    size: int


@dataclass
class WrongPass(Event):
    """A pass that was tried on its own has changed the outputs."""

    kind = "wrong_pass"
    name: str
    message: str


@dataclass
class Described(Event):
    kind = "described"
    compiler: Description
    libraries: list[str]


@dataclass
class Inventory(Event):
    kind = "inventory"
    operators: dict[str, list[str]]  # by format
    passes: list[str]


@dataclass
class CodeRun(Event):
    """What a model ran of the adapter's `code_areas`. One that dies never sends it."""

    kind = "code_run"
    # By file, each step from one line to another. A negative line enters or leaves a function.
    arcs: dict[str, list[tuple[int, int]]]


@dataclass
class CodeListed(Event):
    kind = "code_listed"
    functions: list[FunctionCode]


@dataclass
class Collected(Event):
    kind = "collected"
    # By file. A file that fails to load or is skipped whole has an empty id, and such a class its
    # own. The job of that id fails or is skipped likewise, and passes on a build where it loads.
    tests: dict[str, list[str]]
    failure: str | None  # why there is no list


@dataclass
class Converting(Event):
    """The converter starts, so a death after this is its own."""

    kind = "converting"


@dataclass
class Finished(Event):
    kind = "finished"
    refusal: str | None = None  # why it cannot be done for this model


@dataclass
class Broken(Event):
    """The probe's own code has failed, which says nothing of the compiler."""

    kind = "broken"
    message: str
    diagnostic: str

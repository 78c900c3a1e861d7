"""Writes repro.py: a plain script that needs the compiler, and nothing of ours."""

import inspect
import pprint
import shlex
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from zoowatch.runners.reduce.reduction import Progress
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.zoo.analysis.verdicts.failures import JUMP, PRECISION
from zoowatch.zoo.analysis.verdicts.static_shapes import lost_types
from zoowatch.zoo.config.pipelines import PassFactory
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import as_result
from zoowatch.zoo.support.errors import UserError
from zoowatch_probe.facts import GPU_TOOLS
from zoowatch_probe.job.timing import MOST_SAMPLES
from zoowatch_probe.outputs import built_in_metrics
from zoowatch_probe.outputs.checking import usual_rtol
from zoowatch_probe.protocol import CaseFacts

_SHARED_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Setting:
    """What a template can use to write repro.py. Each field is a variable there."""

    failure: TargetFailure
    progress: Progress
    format: str  # in which the compiler got the model
    model: str  # its file in the bundle
    facts: CaseFacts
    tensors: dict[str, list[str]]  # the files of each role
    further_tensors: list[dict[str, list[str]]]  # likewise, for the other data sets
    requires: tuple[str, ...]
    reads_pb: bool  # whether the build has the onnx package, which reads .pb files
    own_run_only: bool  # whether the job compared with its own unoptimised run alone


def script_for(setting: Setting) -> str | None:
    """Return the text of repro.py for `setting`, or None if the adapter has no template."""
    failure = setting.failure
    progress = setting.progress
    job = progress.variant.job
    manifest = failure.bad.compiler.adapter.manifest
    name = "script.py.jinja" if setting.format == "script" else manifest.reproducer
    if not name:
        return None
    folder = manifest.file.parent
    templates = Environment(
        loader=FileSystemLoader([_SHARED_TEMPLATES, folder]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["py"] = lambda value: pprint.pformat(value, width=100, sort_dicts=False)
    steps = kept_steps(progress)
    # The user's passes come first. The rest are the adapter's, which it counts from 0.
    user_passes = len(job.model.passes.steps) + len(job.pipeline.passes.steps)
    built_in = [index - user_passes for index in progress.kept if index >= user_passes]
    flags, _ = kept_flags(progress)
    runs = failure.result.goal in ("run", "compare") and not setting.facts["unfed"]
    cross_compiler = None
    if job.board:
        cross_compiler = shlex.join([job.board.cross_compiler, *job.board.cross_options])
        # A timeout is never a board's, so the script must not show one by waiting for the board.
        if failure.change.kind == Outcome.TIMEOUT:
            runs = False
    try:
        return templates.get_template(name).render(
            **vars(setting),
            kind=failure.change.kind,
            change=failure.change,
            lost=lost_types(failure.change.old, as_result(progress.attempt, failure.result)),
            judges_rounding=any(setting.tensors["rounding"]),
            most_drift=_most_drift(setting),
            later_calls=MOST_SAMPLES,
            rtol=_rtol(setting),
            job=job,
            build_formats=failure.bad.info.formats,
            runs=runs,
            cross_compiler=cross_compiler,
            compiles=failure.result.goal != "transform",
            imports=sorted(set(filter(None, map(_import, steps)))),
            steps=[_call(step, manifest.module) for step in steps],
            flags=flags,
            built_in=built_in,
            metric=_metric(setting),
            fails_in_gpu_tool=failure.change.pass_name in GPU_TOOLS,
            source_of=lambda file: (folder / file).read_text("utf-8"),
            code_of=lambda file: _code_in((folder / file).read_text("utf-8")),
        )
    except TemplateError as error:
        raise UserError(f"Mend the adapter's template {folder / name}: {error!r}.") from error


def kept_steps(progress: Progress) -> list[PassFactory]:
    """Return the user's passes that the reduction has left."""
    job = progress.variant.job
    steps = [*job.model.passes.steps, *job.pipeline.passes.steps]
    return [steps[index] for index in progress.kept if index < len(steps)]


def kept_flags(progress: Progress) -> tuple[list[str], list[Path]]:
    """Return the flags that the reduction has left, and their files, which go beside repro.py."""
    pipeline = progress.variant.job.pipeline
    omitted = set(progress.passes) - set(progress.kept_passes)
    flags = []
    files = []
    for flag in pipeline.flags:
        file = pipeline.flag_files.get(flag)
        shown = f"{flag.partition('=')[0]}={file.name}" if file else flag
        if shown in omitted:
            continue
        flags.append(shown)
        if file:
            files.append(file)
    return flags, files


def _metric(setting: Setting) -> str | None:
    """Return code that defines the function `metric`, if one scores the outputs in `setting`."""
    model = setting.progress.variant.job.model
    if not model.settings.metric or setting.facts["uncompared"] or setting.facts["random"]:
        return None
    if model.metric.steps:
        (step,) = model.metric.steps
        return f"from {_import(step)} import {step.function} as metric"
    source = _code_in(inspect.getsource(built_in_metrics))
    return f"{source}\n\nmetric = {model.settings.metric}"


def _most_drift(setting: Setting) -> float:
    """Return the drift above which repro.py fails. A jump counts from where the old build was."""
    change = setting.failure.change
    if change.kind != PRECISION and change.old.outcome != Outcome.MISMATCH:
        return 1.0
    return max(1.0, (setting.progress.attempt.drift or 0.0) / JUMP)


def _rtol(setting: Setting) -> float:
    rtol = setting.progress.variant.job.model.settings.rtol
    return usual_rtol(setting.facts["dtypes"]) if rtol is None else rtol


def _import(step: PassFactory) -> str | None:
    """Return the module that repro.py imports for `step`, unless it is the compiler's own."""
    return step.file.stem if step.file else step.module


def _call(step: PassFactory, compiler: str) -> str:
    if owner := _import(step):
        return f"{owner}.{step.function}()"
    return f"find({step.function.removeprefix(compiler + '.')!r})()"


def _code_in(source: str) -> str:
    """Return a module's `source` without its head, which may stand only at the top of a script."""
    return source.partition("import annotations\n")[2]

"""Writes repro.py: a plain script that needs the compiler, and nothing of ours."""

import pprint
import shlex
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from zoowatch.runners.reduce.reduction import Progress, TargetFailure
from zoowatch.zoo.analysis.verdicts.rules import JUMP
from zoowatch.zoo.config.pipelines import PassFactory
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.support.errors import UserError
from zoowatch_probe.protocol import CaseFacts

_SHARED_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Setting:
    failure: TargetFailure
    progress: Progress
    format: str  # in which the compiler got the model
    model: str  # its file in the bundle
    facts: CaseFacts
    tensors: dict[str, list[str]]  # the files of each role
    tolerances: list[list[float]]
    requires: tuple[str, ...]
    reads_pb: bool  # whether the build has the onnx package, which reads .pb files
    own_run_only: bool  # whether the job compared with its own unoptimised run alone


def script_for(setting: Setting) -> str | None:
    """None for an adapter that has no template."""
    failure, progress = setting.failure, setting.progress
    job, manifest = progress.variant.job, failure.bad.compiler.adapter.manifest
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
    steps = [*job.model.passes.steps, *job.pipeline.passes.steps]
    kept = [steps[index] for index in progress.kept if index < len(steps)]
    board = job.board
    runs = failure.result.goal in ("run", "compare") and not setting.facts["unfed"]
    # A timeout is never a board's, so the script must not show one by waiting for the board.
    runs = runs and not (board and failure.change.kind == Outcome.TIMEOUT)
    try:
        return templates.get_template(name).render(
            **vars(setting),
            kind=failure.change.kind,
            change=failure.change,
            rms_bounds=[
                each * max(1.0, (progress.attempt.drift or 0.0) / JUMP)
                for each in next(iter(setting.facts.get("rounding", [])), [])
            ],
            job=job,
            build_formats=failure.bad.info.formats,
            runs=runs,
            cross_compiler=board and shlex.join([board.cross_compiler, *board.cross_options]),
            compiles=failure.result.goal != "transform",
            imports=sorted(set(filter(None, map(_import, kept)))),
            steps=[_call(each, manifest.module) for each in kept],
            flags=kept_flags(progress)[0],
            built_in=[index - len(steps) for index in progress.kept if index >= len(steps)],
            source_of=lambda file: (folder / file).read_text("utf-8"),
        )
    except TemplateError as error:
        raise UserError(f"Mend the adapter's template {folder / name}: {error!r}.") from error


def kept_flags(progress: Progress) -> tuple[list[str], list[Path]]:
    """Those that the reduction has left, and the files that they name, which go beside repro.py."""
    pipeline, flags, files = progress.variant.job.pipeline, [], []
    omitted = {name for i, name in enumerate(progress.passes) if i not in progress.kept}
    omitted -= {progress.passes[i] for i in progress.kept}
    for flag in pipeline.flags:
        file = pipeline.flag_files.get(flag)
        shown = f"{flag.partition('=')[0]}={file.name}" if file else flag
        if shown not in omitted:
            flags.append(shown)
            files += [file] if file else []
    return flags, files


def _import(step: PassFactory) -> str | None:
    if step.file or step.module:
        return step.file.stem if step.file else step.module
    return None


def _call(step: PassFactory, compiler: str) -> str:
    if owner := _import(step):
        return f"{owner}.{step.function}()"
    return f"find({step.function.removeprefix(compiler + '.')!r})()"

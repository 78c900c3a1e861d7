"""Writes repro.py: a plain script that needs the compiler, and nothing of ours."""

import ast
import pprint
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from runners.host.processes import PROBE
from runners.reduce.reduction import Progress, TargetFailure
from zoo.pipelines import PassFactory

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["py"] = lambda value: pprint.pformat(value, width=100, sort_dicts=False)


@dataclass(frozen=True)
class Setting:
    failure: TargetFailure
    progress: Progress
    format: str  # in which the compiler got the model
    model: str  # its file in the bundle
    facts: dict[str, Any]
    tensors: dict[str, list[str]]  # the files of each role
    tolerances: list[list[float]]
    requires: tuple[str, ...]


def script_for(setting: Setting) -> str | None:
    """None for a user's adapter, whose compiler we do not know."""
    failure, progress = setting.failure, setting.progress
    job, info = progress.variant.job, failure.bad.info
    assert info
    name = failure.bad.compiler.adapter.name.partition("-")[0]
    if name == "tvm":
        name = "relay" if "relay" in info.formats else "relax"
    if setting.format == "script":
        name = "script"
    elif failure.bad.compiler.adapter.sources:
        return None
    steps = [*job.model.passes.steps, *job.pipeline.passes.steps]
    built_in = [index - len(steps) for index in progress.kept if index >= len(steps)]
    kept = [steps[index] for index in progress.kept if index < len(steps)]
    return _TEMPLATES.get_template(f"{name}.py.jinja").render(
        **vars(setting),
        kind=failure.change.kind,
        change=failure.change,
        job=job,
        runs=failure.result.goal in ("run", "compare") and not setting.facts["unfed"],
        compiles=failure.result.goal != "transform",
        imports=sorted(set(filter(None, map(_import, kept)))),
        steps=list(map(_call, kept)),
        built_in=built_in,
        patterns=_functions_of(name) if built_in else "",
    )


def _import(step: PassFactory) -> str | None:
    if step.file or step.module:
        return step.file.stem if step.file else step.module
    return None


def _call(step: PassFactory) -> str:
    if owner := _import(step):
        return f"{owner}.{step.function}()"
    return f"find({step.function.removeprefix('tvm.')!r})()"


def _functions_of(ir: str) -> str:
    """The `composite` pipeline as the probe has it, without what only the probe needs."""
    text = (PROBE.parent / "adapters/tvm" / ir / "composite.py").read_text("utf-8")
    kept = [
        ast.get_source_segment(text, node) or ""
        for node in ast.parse(text).body[1:]
        if not (isinstance(node, ast.ImportFrom) and (node.level or node.module == "__future__"))
        and getattr(node, "name", "") != "count_composites"
    ]
    imports = [each for each in kept if each.startswith(("import ", "from "))]
    made = ("import tvm", f"from tvm import {ir}")  # by the template
    rest = "\n\n\n".join(each for each in kept if each not in imports)
    return (
        "\n".join([*(each for each in imports if each not in made), "", "", rest])
        .replace("NoSuchPass(", "LookupError(")
        .replace("Skip(", "RuntimeError(")
    )

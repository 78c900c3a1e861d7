"""Writes the model, its tensors, its passes and the builds' requirements into a bundle."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from onnx import numpy_helper

from zoowatch.runners.builds.git.mirror import without_password
from zoowatch.runners.reduce.reduction import Progress
from zoowatch.runners.reduce.reproducer import Setting, kept_flags, kept_steps
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.job_requests import route
from zoowatch.runners.sweep.references import case_file
from zoowatch.zoo.analysis.verdicts.failures import PRECISION
from zoowatch.zoo.models.formats import FORMATS
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.support.python_files import named_files, python_sources, script_files
from zoowatch_probe import pretrained
from zoowatch_probe.facts import GPU_TOOLS, Compared
from zoowatch_probe.formats.cases import flatten, read_facts, read_sets
from zoowatch_probe.formats.tflite_signatures import with_first_graph
from zoowatch_probe.gpu import tools
from zoowatch_probe.outputs import drift
from zoowatch_probe.outputs.checking import Bounds, OutputCheck
from zoowatch_probe.protocol import CaseFacts


def copy_job(draft: Path, failure: TargetFailure, progress: Progress) -> Setting:
    """Copy all that repro.py reads for the job in `progress` into the folder `draft`."""
    model = progress.variant.job.model
    # The bundle has the model as the compiler got it, which may be after a conversion.
    model_format = route(model, failure.bad) or model.format
    if model_format == model.format:
        source = model.path
        external = model.external
        case = case_file(model)
        requires = model.requires
        if model.in_checkout:
            source = _checkout_of(failure) / model.in_checkout
            external = script_files(source)
    else:
        conversion = Conversion(model, model_format)
        source = conversion.file
        external = conversion.external
        case = conversion.case
        requires = FORMATS[model_format].requires

    model_file = draft / _name_in_bundle(source, model_format)
    copies = {model_file: source}
    for file in external:
        copies[model_file.parent / file.relative_to(source.parent)] = file
    if model_format == "pretrained":
        copies[draft / "pretrained.py"] = Path(pretrained.__file__).with_name("modules.py")
    elif model_format == "torch-builder" and model.checkpoint:
        for file in model.given_files:
            if file.is_relative_to(model.checkpoint):
                copies[draft / "checkpoint" / file.relative_to(model.checkpoint)] = file
    for name, file in _files_of_passes(failure, progress).items():
        copies[draft / name] = file
    for copy, file in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)

    if failure.job.gpu_tools or failure.change.pass_name in GPU_TOOLS:
        shutil.copyfile(tools.__file__, draft / "gpu_tools.py")

    facts = read_facts(case)
    if subgraph := facts.get("subgraph"):
        model_file.write_bytes(with_first_graph(source.read_bytes(), subgraph))
    manifest = failure.bad.compiler.adapter.manifest
    has_onnx = any(package.startswith("onnx==") for package in manifest.frontend_packages)
    reads_pb = model_format == "onnx" and has_onnx
    data_sets = read_sets(case) or [{}]
    is_recompile = failure.change.kind == "fallbacks" and any(facts["open_axes"])
    if failure.change.kind not in (Outcome.MISMATCH, PRECISION) and not is_recompile:
        del data_sets[1:]
    elif model.settings.metric and facts["has_other_set"]:
        del data_sets[-1]  # It is not scored.
    tensors = []
    for index, data in enumerate(data_sets):
        files = _save_tensors(draft, index, data, model_format, reads_pb)
        files["rounding"] = _save_roundings(draft, index, data, facts)
        tensors.append(files)
    for files in tensors[1:]:
        del files["weight"]
    return Setting(
        failure=failure,
        progress=progress,
        format=model_format,
        model=str(model_file.relative_to(draft)),
        facts=facts,
        tensors=tensors[0],
        further_tensors=tensors[1:],
        requires=(*requires, *manifest.packages_for(model_format), *failure.job.gpu_tools),
        reads_pb=reads_pb,
        own_run_only=progress.attempt.compared == Compared.OWN_RUN,
    )


def requirements_text(build: Build, extras: tuple[str, ...]) -> str:
    """Return a requirements file with the exact packages of `build`, and then `extras`."""
    lines = [f"# {build.label}, on Python {build.python}"]
    if build.libraries:
        lines.append(f"# Then copy the Python of the commit {build.commit} over the release's.")
    elif build.commit:
        lines.append(f"# Build the commit {build.commit} beside these.")
    for name, version in sorted(build.packages.items()):
        if name == "zoowatch":
            continue
        if ":" in version:  # It was installed from a URL.
            lines.append(f"{name} @ {without_password(version)}")
        else:
            lines.append(f"{name}=={version}")
    return "\n".join([*lines, *extras, ""])


def _name_in_bundle(source: Path, model_format: str) -> str:
    if model_format in ("saved-model", "pretrained"):
        return f"model/{source.name}"
    if source.suffix == ".py" and source.stem != "repro":
        return source.name
    return f"model{source.suffix.lower()}"


def _checkout_of(failure: TargetFailure) -> Path:
    checkout = failure.bad.source.realize().checkout
    assert checkout
    return checkout


def _files_of_passes(failure: TargetFailure, progress: Progress) -> dict[Path, Path]:
    """Return the files that the remaining passes, flags and metric need, by their bundled paths."""
    job = progress.variant.job
    files = {}
    for step in [*kept_steps(progress), *job.model.metric.steps]:
        file = step.file
        sources = {
            *job.model.passes.sources,
            *job.pipeline.passes.sources,
            *job.model.metric.sources,
        }
        if step.in_checkout:
            file = _checkout_of(failure) / step.in_checkout
            sources = python_sources(file) | named_files(file) if file.is_file() else set()
        for source in sources:
            if file and source.is_relative_to(file.parent):
                files[source.relative_to(file.parent)] = source
    _, flag_files = kept_flags(progress)
    for flag, file in job.pipeline.flag_files.items():
        if file in flag_files:
            in_checkout = job.pipeline.flags_in_checkout.get(flag)
            files[Path(file.name)] = _checkout_of(failure) / in_checkout if in_checkout else file
    return files


def _save_tensors(
    draft: Path, number: int, data: dict[str, Any], model_format: str, reads_pb: bool
) -> dict[str, list[str]]:
    """Save the data set `data` as that `number`, and return the files for repro.py, by role."""
    by_role = {
        "input": data.get("inputs", []),
        "output": flatten(data.get("outputs", [])),
        "weight": data.get("weights", []),
    }
    files: dict[str, list[str]] = {}
    for role, values in by_role.items():
        files[role] = []
        for index, value in enumerate(values):
            if isinstance(value, np.ndarray):
                stem = f"{role}_{index}"
                file = _save_tensor(draft, number, stem, value, model_format, reads_pb)
                files[role].append(str(file.relative_to(draft)))
    return files


def _save_tensor(
    draft: Path, number: int, stem: str, value: Any, model_format: str, reads_pb: bool
) -> Path:
    """Save `value`, and return the file that repro.py reads.

    An ONNX model gets its model zoo's layout, so that the bundle is a model for `zoowatch run` too.
    """
    folder = draft / f"test_data_set_{number}"
    folder.mkdir(exist_ok=True)
    if model_format == "onnx":
        file = folder / f"{stem}.pb"
        file.write_bytes(numpy_helper.from_array(value).SerializeToString())
        if reads_pb:
            return file
        folder = draft / ("arrays" if number == 0 else f"arrays_{number}")
        folder.mkdir(exist_ok=True)
    if value.dtype == object:
        value = value.astype(str)
    file = folder / f"{stem}.npy"
    np.save(file, value)
    return file


def _save_roundings(draft: Path, number: int, data: dict[str, Any], facts: CaseFacts) -> list[str]:
    """Save what rounding explains in each output of `data`, with the code that reads it.

    Returns a file for each output, or "" where it holds no numbers.
    """
    files = []
    roundings = OutputCheck(Bounds(), facts, data).roundings(data.get("outputs", []))
    for index, rounding in enumerate(roundings):
        if rounding is None:
            files.append("")
            continue
        if rounding.exact.dtype.name not in np.sctypeDict:  # np.load knows no bfloat16.
            rounding = rounding._replace(exact=rounding.exact.astype(np.float32))
        shutil.copyfile(drift.__file__, draft / "rounding.py")
        (draft / "limits").mkdir(exist_ok=True)
        files.append(f"limits/{number}_{index}.npz")
        np.savez_compressed(draft / files[-1], **rounding._asdict())
    return files

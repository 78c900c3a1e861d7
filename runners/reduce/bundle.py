"""The folder that goes with a bug report."""

import io
import json
import re
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import numpy_helper

from zoowatch.runners.builds.git.repository import without_password
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.runners.host.signals import signals_held
from zoowatch.runners.reduce.printing import Printed
from zoowatch.runners.reduce.reduction import Progress, TargetFailure
from zoowatch.runners.reduce.reproducer import Setting, kept_flags, script_for
from zoowatch.runners.sweep.conversions import Conversion
from zoowatch.runners.sweep.job_requests import route
from zoowatch.runners.sweep.references import case_file
from zoowatch.zoo.records.builds import Build, package_changes
from zoowatch.zoo.records.ir import Blame, text_of
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.documents import Exit
from zoowatch.zoo.reports.markdown import code
from zoowatch.zoo.reports.results import NodeCounts, PassLists, ReduceResult
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import count, listing, place
from zoowatch_probe.facts import Compared
from zoowatch_probe.formats.cases import flatten, read_facts, read_sets
from zoowatch_probe.formats.tflite_signatures import with_first_graph

MANIFEST = "bundle.json"
LARGEST_KEPT = 32 << 20  # bytes of a bundle in the store
_LONGEST_IR = 15_000  # Two of them and the rest fit in a GitHub issue.


def check_folder(folder: Path) -> list[str]:
    """Returns what an earlier bundle put there."""
    try:
        return list(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise UserError(
                f"{folder} holds other things. Name a new folder, or an earlier bundle."
            ) from None
        return []


def zipped(folder: Path) -> bytes | None:
    files = [folder / name for name in [*check_folder(folder), MANIFEST]]
    if sum(file.stat().st_size for file in files) > LARGEST_KEPT:
        return None
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, file.relative_to(folder))
    return content.getvalue()


@dataclass
class Bundle:
    folder: Path
    failure: TargetFailure
    progress: Progress | None = None
    blame: Blame | None = None
    lead: Printed | None = None  # where the IR first differs from the good build's
    tested: int = 0
    finished: bool = False
    verified: str = "repro.py has not been run, as the reduction did not end."
    reproduces: bool = False

    @property
    def pass_name(self) -> str | None:
        return self.blame.pass_name if self.blame else self.failure.change.pass_name

    @property
    def title(self) -> str:
        change = self.failure.change
        where = place(self.pass_name, change.signature.stage)
        return f"{change.kind}{where} on {abbreviate(self.failure.bad.build.label)}"

    def summary(self, out: Path | None = None) -> ReduceResult:
        progress, failure, change = self.progress, self.failure, self.failure.change
        assert progress
        is_its_own = change.kind == progress.attempt.outcome
        lead = (
            f"Likely cause: {self.lead.pass_name}. It is the first pass whose output differs "
            "from the good build's, though it does not fail itself."
            if self.lead
            else ""
        )
        return ReduceResult(
            failure.job.model.name,
            failure.bad.build.label,
            failure.good.build.label if failure.good else None,
            change.kind,
            self.pass_name,
            progress.attempt.message if is_its_own else change.message,
            NodeCounts(*progress.nodes) if progress.nodes else None,
            PassLists(progress.passes, [progress.passes[i] for i in progress.kept]),
            self.tested,
            self.finished,
            self.reproduces,
            [
                *filter(None, [self.blame.note if self.blame else "", lead, progress.note]),
                self.verified,
            ],
            self.title,
            out,
            exit_status=Exit.DONE if self.reproduces else Exit.NO_VERDICT,
            problems=[],
        )

    def write(self, progress: Progress) -> None:
        """Drafted beside it and moved in, so that a stop leaves a whole bundle."""
        self.progress, earlier = progress, check_folder(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder.parent, prefix=".draft") as scratch:
            draft = Path(scratch)
            setting = self._copy_model(draft, progress)
            if script := script_for(setting):
                (draft / "repro.py").write_text(script, "utf-8")
            for name, resolved in [("bad", self.failure.bad), ("good", self.failure.good)]:
                if resolved:
                    (draft / f"requirements-{name}.txt").write_text(
                        _requirements(resolved, setting.requires)
                    )
            (draft / "report.md").write_text(self._report(setting), "utf-8")
            files = sorted(
                str(file.relative_to(draft)) for file in draft.rglob("*") if file.is_file()
            )
            (draft / MANIFEST).write_text(
                json.dumps(self.summary().as_json() | {"files": files}, indent=2) + "\n"
            )
            with signals_held():
                for name in [MANIFEST, *files]:
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (draft / name).replace(self.folder / name)
                for name in set(earlier) - set(files):
                    if (self.folder / name).resolve().is_relative_to(self.folder.resolve()):
                        (self.folder / name).unlink(missing_ok=True)

    def _copy_model(self, draft: Path, progress: Progress) -> Setting:
        job, bad = progress.variant.job, self.failure.bad
        model, given_as = job.model, route(job.model, bad) or job.model.format
        path, beside, case = model.path, model.external, case_file(model)
        if given_as != model.format:
            conversion = Conversion(model, given_as)
            path, beside, case = conversion.file, [], conversion.case
        home = draft / "model" if given_as == "saved-model" else draft
        is_kept = given_as == "saved-model" or (path.suffix == ".py" and path.stem != "repro")
        name = path.name if is_kept else f"model{path.suffix.lower()}"
        copies = {home / name: path} | {
            home / file.relative_to(path.parent): file for file in beside
        }
        steps = [*model.passes.steps, *job.pipeline.passes.steps]
        for step in (steps[index] for index in progress.kept if index < len(steps)):
            sources = [*model.passes.sources, *job.pipeline.passes.sources] if step.file else []
            copies |= {
                draft / f.relative_to(step.file.parent): f
                for f in sources
                if step.file and f.is_relative_to(step.file.parent)
            }
        copies |= {draft / file.name: file for file in kept_flags(progress)[1]}
        for copy, file in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

        facts, data = read_facts(case), next(iter(read_sets(case)), {})
        if subgraph := facts.get("subgraph"):
            (home / name).write_bytes(with_first_graph(path.read_bytes(), subgraph))
        frontends = bad.compiler.adapter.manifest.frontend_packages
        reads_pb = given_as == "onnx" and any(each.startswith("onnx==") for each in frontends)
        tensors: dict[str, list[str]] = {}
        for role, values in [
            ("input", data.get("inputs", [])),
            ("output", flatten(data.get("outputs", []))),
            ("weight", data.get("weights", [])),
        ]:
            tensors[role] = [
                _save(draft, role, index, value, given_as, reads_pb)
                for index, value in enumerate(values)
                if isinstance(value, np.ndarray)
            ]
        given = [model.settings.rtol, model.settings.atol]
        tolerances = [
            [usual if own is None else own for usual, own in zip(each, given, strict=True)]
            for each in next(iter(facts["tolerances"]), [])
        ]
        return Setting(
            self.failure,
            progress,
            given_as,
            str((home / name).relative_to(draft)),
            facts,
            tensors,
            tolerances,
            model.requires,
            reads_pb,
            progress.attempt.compared == Compared.OWN_RUN,
        )

    def _report(self, setting: Setting) -> str:
        summary, failure, progress = self.summary(), self.failure, setting.progress
        builds = [
            ("Fails on", failure.bad),
            *([("Works on", failure.good)] if failure.good else []),
        ]
        facts = [f"- {words}: {_describe(resolved.build)}" for words, resolved in builds]
        if failure.good and (shifted := package_changes(failure.good.build, failure.bad.build)):
            facts.append(f"- Packages that differ: {listing(shifted, 12)}")
        size = (
            f", {count(progress.nodes[1], 'node')}, reduced from {progress.nodes[0]:,}"
            if progress.nodes
            else ""
        )
        operators = listing(setting.facts["operators"], 12)
        passes = ", ".join(map(code, summary.passes.after)) or "only the compiler's own"
        on_board = f", on the board {code(failure.job.target)}" if failure.job.board else ""
        variable = "BOARD_SERVER=HOST:PORT " if failure.job.board else ""
        expected = (
            "The script should end without an error."
            if setting.format == "script"
            else "The model is valid. It should compile with no failed pass or check, "
            "and give the reference's outputs."
        )
        parts = [
            f"# {self.title}",
            *summary.notes[:-1],
            "## Actual behavior",
            code((summary.message or "")[:3000], block=True),
            "## Expected behavior",
            expected,
            "## Environment",
            "\n".join(facts),
            "## Steps to reproduce",
            f"- Model: {code(setting.model)}{size}{f' ({operators})' if operators else ''}\n"
            f"- Passes: {passes}\n- Target: {code(failure.job.compiler_target)}{on_board}",
            code(f"pip install -r requirements-bad.txt\n{variable}python repro.py", block=True),
            self.verified,
        ]
        if diagnostic := progress.attempt.diagnostic:
            parts.append(_folded("Diagnostic", _without_paths(diagnostic[-6000:])))
        if self.lead and self.lead.diff:
            parts.append(_folded("How the IR differs after that pass", _cut(self.lead.diff)))
        return "\n\n".join([*parts, *self._ir(progress)]) + "\n"

    def _ir(self, progress: Progress) -> list[str]:
        """Around the guilty pass."""
        kept = self.blame.ir if self.blame else progress.attempt.ir
        own = [each for each in kept if each["name"] == self.pass_name]
        return [
            _folded(f"The IR {each['side']} the pass", _cut(text_of(each)))
            for each in own
            if each["seq"] == own[-1]["seq"]
        ]


def _folded(title: str, text: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{code(text, block=True)}\n\n</details>"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_IR else f"{text[:_LONGEST_IR]}\n[cut]"


def _save(draft: Path, role: str, index: int, value: Any, model_format: str, reads_pb: bool) -> str:
    """For ONNX in its model zoo's layout, so that the bundle is a model for `zoowatch run` too.

    Returns the file that repro.py reads.
    """
    file = draft / "test_data_set_0" / f"{role}_{index}.{'pb' if model_format == 'onnx' else 'npy'}"
    file.parent.mkdir(exist_ok=True)
    if model_format == "onnx":
        file.write_bytes(numpy_helper.from_array(value).SerializeToString())
    if model_format == "onnx" and not reads_pb:
        file = draft / "arrays" / f"{role}_{index}.npy"
        file.parent.mkdir(exist_ok=True)
    if not reads_pb:
        np.save(file, value.astype(str) if value.dtype == object else value)
    return str(file.relative_to(draft))


def _describe(build: Build) -> str:
    pr = f", {build.link or f'PR {build.pr}'}" if build.pr or build.link else ""
    return f"{code(build.label)}{pr} (Python {build.python}, {build.platform})"


def _requirements(resolved: ResolvedBuild, extras: tuple[str, ...]) -> str:
    build = resolved.build
    lines = [f"# {build.label}, on Python {build.python}"]
    lines += [f"# Build the commit {build.commit} beside these."] if build.commit else []
    lines += [
        f"{n} @ {without_password(v)}" if ":" in v else f"{n}=={v}"
        for n, v in sorted(build.packages.items())
        if n != "zoowatch"
    ]
    return "\n".join([*lines, *extras, ""])


def _without_paths(text: str) -> str:
    """This machine's folders say nothing to a maintainer."""
    return re.sub(r'(?<=File ")/[^"]*?/(?:site-packages|tree|runners)/', "", text)

"""The folder that goes with a bug report.

It holds report.md, repro.py with all that it reads, and each build's requirements. Its manifest has
the reduction's JSON and lists the files, so that a later bundle removes only those.
"""

import contextlib
import io
import json
import re
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from zoowatch.runners.host.signals import signals_held
from zoowatch.runners.reduce.bundle_files import copy_job, requirements_text
from zoowatch.runners.reduce.printing import Printed
from zoowatch.runners.reduce.reduction import Progress
from zoowatch.runners.reduce.reproducer import Setting, script_for
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.zoo.analysis.regressions.subjects import subject_of
from zoowatch.zoo.records.builds import Build, package_changes
from zoowatch.zoo.records.ir import Blame, text_of
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.documents import Exit
from zoowatch.zoo.reports.markdown import bulleted, code, plain
from zoowatch.zoo.reports.results import NodeCounts, PassLists, ReduceResult
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import count, listing, place

MANIFEST = "bundle.json"
LARGEST_KEPT = 32 << 20  # bytes of a bundle in the store
_LONGEST_IR = 15_000  # Two of them and the rest fit in a GitHub issue.


def check_folder(folder: Path) -> list[str]:
    """Return the files of an earlier bundle in `folder`. Refuse one that holds anything else."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return list(json.loads((folder / MANIFEST).read_bytes())["files"])
    is_empty = folder.is_dir() and not any(folder.iterdir())
    if folder.exists() and not is_empty:
        raise UserError(f"{folder} holds other things. Name a new folder, or an earlier bundle.")
    return []


def zipped(folder: Path) -> bytes | None:
    """Return the bundle in `folder` as a ZIP archive, unless it is too large for the store."""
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
    needed: str | None = None  # the one pass of the pipeline that the failure was shown to need
    difference: Printed | None = None  # where the IR first differs from the good build's
    tested: int = 0
    finished: bool = False
    untested: int = 0  # candidates
    verified: str = "repro.py has not been run, as the reduction did not end."
    reproduces: bool = False

    @property
    def pass_name(self) -> str | None:
        if self.blame:
            return self.blame.pass_name
        if self.failure.change.kind == Outcome.MISMATCH and self.progress:
            # The whole job's pass may have been removed, as wrong answers look alike.
            return self.progress.attempt.pass_name
        return self.failure.change.pass_name

    @property
    def title(self) -> str:
        change = self.failure.change
        where = place(self.pass_name or self.needed, change.signature.stage)
        subject = subject_of([self.failure.result], self.failure.job.model.name)
        return f"{subject}: {change.kind}{where} on {abbreviate(self.failure.bad.build.label)}"

    def _likely_cause(self) -> list[str]:
        """Say what points to the fault: the commit, the pass, and the facts of the whole job."""
        failure = self.failure
        lines = []
        bad = failure.bad.build
        if failure.good and bad.parents[:1] == [failure.good.build.commit]:
            lines.append(f"It began with {_describe_commit(bad)}.")
        if name := self.pass_name or self.needed:
            lines.append(f"The pass is {code(name)}.")
        lines += map(plain, failure.change.causes)
        return lines

    def summary(self, out: Path | None = None) -> ReduceResult:
        """Return the result of the reduction so far, for a bundle that lies in `out`."""
        progress = self.progress
        assert progress
        failure = self.failure
        message: str | None = failure.change.message
        if failure.change.kind == progress.attempt.outcome:  # The small model has its own words.
            message = progress.attempt.message
        return ReduceResult(
            model=failure.job.model.name,
            bad=failure.bad.build.label,
            good=failure.good.build.label if failure.good else None,
            kind=failure.change.kind,
            pass_name=self.pass_name,
            message=message,
            nodes=NodeCounts(*progress.nodes) if progress.nodes else None,
            passes=PassLists(progress.passes, progress.kept_passes),
            tested=self.tested,
            finished=self.finished,
            reproduces=self.reproduces,
            notes=[*self._notes(progress), self.verified],
            title=self.title,
            out=out,
            exit_status=Exit.DONE if self.reproduces else Exit.NO_VERDICT,
            problems=[],
        )

    def _notes(self, progress: Progress) -> list[str]:
        notes = []
        if self.blame and self.blame.note:
            notes.append(self.blame.note)
        if self.needed:
            notes.append(
                f"The failure stays with {self.needed} alone in the pipeline, and goes without it."
            )
        data_sets = self.failure.job.model.data_sets
        if 0 < len(progress.data_sets) < len(data_sets):
            names = [data_sets[index].name or str(index) for index in progress.data_sets]
            notes.append(f"Of {len(data_sets):,} data sets, these are left: {listing(names, 10)}.")
        if progress.note:
            notes.append(progress.note)
        if self.untested:
            notes.append(
                f"{count(self.untested, 'candidate')} could not be tested, so a smaller model "
                "or pipeline may fail too."
            )
        return notes

    def write(self, progress: Progress) -> None:
        """Replace the bundle by one for `progress`.

        It is drafted beside the folder and then moved in, so that a stop leaves a whole bundle.
        """
        self.progress = progress
        earlier = check_folder(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder.parent, prefix=".draft") as scratch:
            draft = Path(scratch)
            files = self._draft(draft, progress)
            with signals_held():
                for name in [MANIFEST, *files]:
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (draft / name).replace(self.folder / name)
                for name in set(earlier) - set(files):
                    self._remove(name)

    def _remove(self, name: str) -> None:
        """Remove the file `name` of an earlier bundle, and its folder if that is then empty."""
        file = self.folder / name
        if file.resolve().is_relative_to(self.folder.resolve()):
            file.unlink(missing_ok=True)
            if file.parent.is_dir() and not any(file.parent.iterdir()):
                file.parent.rmdir()

    def _draft(self, draft: Path, progress: Progress) -> list[str]:
        """Write a whole bundle into `draft`, and return the files that its manifest lists."""
        setting = copy_job(draft, self.failure, progress)
        if script := script_for(setting):
            (draft / "repro.py").write_text(script, "utf-8")
        for name, resolved in [("bad", self.failure.bad), ("good", self.failure.good)]:
            if resolved:
                requirements = requirements_text(resolved.build, setting.requires)
                (draft / f"requirements-{name}.txt").write_text(requirements)
        (draft / "report.md").write_text(self._report(setting, bool(script)), "utf-8")
        files = sorted(str(file.relative_to(draft)) for file in draft.rglob("*") if file.is_file())
        manifest = self.summary().as_json() | {"files": files}
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        return files

    def _report(self, setting: Setting, has_script: bool) -> str:
        """Return the text of report.md."""
        progress = setting.progress
        if setting.format == "script":
            expected = "The script should end without an error."
        else:
            expected = (
                "The model is valid. It should compile with no failed pass or check, "
                "and give the reference's outputs."
            )
        variable = "BOARD_SERVER=HOST:PORT " if self.failure.job.board else ""
        steps = ["pip install -r requirements-bad.txt"]
        if has_script:
            steps.append(f"{variable}python repro.py")
        bad = self.failure.bad.build
        if bad.libraries:
            overlay = f"# Copy the package's Python at {bad.commit} over that of {bad.libraries}."
            steps.insert(1, overlay)
        parts = [
            f"# {plain(self.title)}",
            *self._notes(progress),
            *bulleted("Likely cause", self._likely_cause(), level=2),
            "## Actual behavior",
            code((self.summary().message or "")[:3000], block=True),
            "## Expected behavior",
            expected,
            "## Environment",
            _environment(self.failure),
            "## Steps to reproduce",
            _job_description(setting),
            code("\n".join(steps), block=True),
            self.verified,
        ]
        if diagnostic := progress.attempt.diagnostic:
            parts.append(_folded("Diagnostic", _without_paths(diagnostic[-6000:])))
        if self.difference and self.difference.diff:
            parts.append(self.difference.note)
            parts.append(_folded("How the two builds' IR differs", _cut(self.difference.diff)))
        parts += self._ir(progress)
        return "\n\n".join(parts) + "\n"

    def _ir(self, progress: Progress) -> list[str]:
        """Return the report's sections with the IR around the last run of the guilty pass."""
        kept = self.blame.ir if self.blame else progress.attempt.ir
        snapshots = [snapshot for snapshot in kept if snapshot["name"] == self.pass_name]
        sections = []
        for snapshot in snapshots:
            if snapshot["seq"] == snapshots[-1]["seq"]:
                title = f"The IR {snapshot['side']} the pass"
                sections.append(_folded(title, _cut(text_of(snapshot))))
        return sections


def _folded(title: str, text: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{code(text, block=True)}\n\n</details>"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_IR else f"{text[:_LONGEST_IR]}\n[cut]"


def _environment(failure: TargetFailure) -> str:
    lines = [f"- Fails on: {_describe(failure.bad.build)}"]
    if failure.good:
        before = failure.change.old.outcome
        state = "Works on" if before == Outcome.PASS else f"Ends as `{before}` on"
        lines.append(f"- {state}: {_describe(failure.good.build)}")
        if changes := package_changes(failure.good.build, failure.bad.build):
            lines.append(f"- Packages that differ: {listing(changes, 12)}")
    return "\n".join(lines)


def _describe_commit(build: Build) -> str:
    name = f"PR {build.pr}" if build.pr else f"commit {str(build.commit)[:10]}"
    return f"{name}, {code(build.subject)}" if build.subject else name


def _describe(build: Build) -> str:
    text = code(build.label)
    if build.link:
        text += f", {build.link}"
    elif build.pr:
        text += f", PR {build.pr}"
    return f"{text} (Python {build.python}, {build.platform})"


def _job_description(setting: Setting) -> str:
    """List the model, the passes and the target that the reduction has left."""
    model = code(setting.model)
    if setting.progress.nodes:
        before, after = setting.progress.nodes
        model += f", {count(after, 'node')}, reduced from {before:,}"
    if operators := listing(setting.facts["operators"], 12):
        model += f" ({operators})"
    passes = ", ".join(map(code, setting.progress.kept_passes)) or "only the compiler's own"
    job = setting.failure.job
    target = code(job.compiler_target)
    if job.board:
        target += f", on the board {code(job.target)}"
    return f"- Model: {model}\n- Passes: {passes}\n- Target: {target}"


def _without_paths(text: str) -> str:
    """Cut this machine's folders from the traceback in `text`. They mean nothing to others."""
    return re.sub(r'(?<=File ")/[^"]*?/(?:site-packages|tree|runners)/', "", text)

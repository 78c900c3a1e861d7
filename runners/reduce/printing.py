"""Compiles a job again for its printed IR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.reduce.blame import blame
from zoowatch.runners.sweep.executor import Executor, Variant
from zoowatch.zoo.analysis.ir.divergence import MERE_DIFFERENCE, aligned, blamed_run, changing_runs
from zoowatch.zoo.analysis.ir.experiments import last_with_ir
from zoowatch.zoo.analysis.ir.ir_text import first_in_substance, unified
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.ir import text_of
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.errors import Untestable, UserError, suggest


@dataclass(frozen=True)
class Printed:
    pass_name: str | None
    note: str
    texts: dict[str, str | None]  # by title

    @property
    def diff(self) -> str | None:
        match list(self.texts.items()):
            case [(old_title, str(old)), (new_title, str(new))]:
                return unified(old, new, (old_title, new_title))
        return None


def _attempts(
    executor: Executor, variant: Variant, builds: Sequence[UsableBuild], ir: list[int] | str
) -> list[Attempt]:
    """Compile `variant` on each of `builds`, and print the IR of the pass runs in `ir`."""
    printing = Variant(variant.job, replace(variant.variation, ir=ir))
    attempts = executor.run_variants([(printing, resolved) for resolved in builds])
    for attempt, resolved in zip(attempts, builds, strict=True):
        # An untested job stops anywhere, and the pass that it was in is not at fault.
        is_empty = not attempt.passes or (ir == "all" and not attempt.ir)
        if attempt.outcome == Outcome.UNTESTED or is_empty:
            raise _no_ir(attempt, resolved)
    return attempts


def _no_ir(attempt: Attempt, resolved: UsableBuild) -> Untestable:
    return Untestable(
        f"There is no IR to print on {resolved.build.label}. "
        f"The job's outcome is {attempt.outcome}. {attempt.message or ''}"
    )


def _named(attempt: Attempt, name: str) -> PassRun:
    """Find the run of the pass `name` that failed, or else the first that changed anything."""
    runs = []
    for run in attempt.passes:
        spellings = (str(run.seq), run.name.lower(), str(short_name(run.name)).lower())
        if name.lower() in spellings:
            runs.append(run)
    if not runs:
        names = {str(short_name(run.name)) for run in attempt.passes}
        raise UserError(f"The job ran no pass {name!r}. {suggest(name, names)}")
    for notable in [blamed_run(attempt.passes, attempt), *changing_runs(attempt.passes)]:
        if notable and notable in runs:
            return notable
    return runs[0]


def _run_at_fault(
    executor: Executor, job: Job, resolved: UsableBuild, attempt: Attempt
) -> PassRun | None:
    """Find the pass run in `attempt` that failed, or that is to blame for its wrong answer."""
    if attempt.outcome != Outcome.MISMATCH:
        return blamed_run(attempt.passes, attempt)
    blamed = blame(executor, Variant(job), resolved)
    printed = {snapshot["seq"] for snapshot in blamed.ir}
    for run in attempt.passes:
        if run.seq in printed:
            return run
    for run in attempt.passes:
        if run.name == blamed.pass_name:
            return run
    return None


def around_pass(
    executor: Executor, job: Job, builds: Sequence[UsableBuild], name: str | None
) -> Printed:
    """Print the IR before and after the pass `name`, or else the pass at fault, on one build."""
    (first,) = _attempts(executor, Variant(job), builds, ir=[])
    run = _named(first, name) if name else _run_at_fault(executor, job, builds[0], first)
    sentences = []
    if run is None:
        run = first.passes[0]
        sentences.append(f"Outcome: {first.outcome}. No pass is known to be at fault.")
    sentences.append(f"Pass run {run.seq}, {run.name}.")
    if run.wall_ms is None:
        sentences.append("It did not finish.")
    repeats = [other for other in first.passes if other.name == run.name and other is not run]
    if repeats:
        sentences.append(f"Its other runs: {', '.join(str(other.seq) for other in repeats[:20])}.")

    (second,) = _attempts(executor, Variant(job), builds, ir=[run.seq])
    nearest = last_with_ir(first.passes[: run.seq]) or last_with_ir(first.passes)
    if not second.ir and not name and nearest:
        run = nearest
        sentences.append(f"It shows no IR. The nearest that does is run {run.seq}, {run.name}.")
        (second,) = _attempts(executor, Variant(job), builds, ir=[run.seq])
    if not second.ir:
        raise _no_ir(second, builds[0])
    texts: dict[str, str | None] = {"before": None, "after": None}
    for snapshot in second.ir:
        if snapshot["name"] == run.name:
            texts[snapshot["side"]] = text_of(snapshot)
    return Printed(run.name, " ".join(sentences), texts)


def _reader(attempt: Attempt) -> Callable[[PassRun], str | None]:
    """Return a function that gives the IR after a run. `attempt` printed each distinct IR once."""
    by_run = {snapshot["seq"]: snapshot for snapshot in attempt.ir}
    by_fingerprint = {}
    for run in attempt.passes:
        if run.fingerprint and run.seq in by_run:
            by_fingerprint[run.fingerprint] = by_run[run.seq]

    def read(run: PassRun) -> str | None:
        snapshot = by_run.get(run.seq) or by_fingerprint.get(run.fingerprint or "")
        return text_of(snapshot) if snapshot else None

    return read


def between_builds(
    executor: Executor, variant: Variant, builds: Sequence[UsableBuild], name: str | None
) -> Printed:
    """Print the IR on both `builds` after the pass `name`, or else where it first differs."""
    old, new = _attempts(executor, variant, builds, ir="all")
    readers = _reader(old), _reader(new)
    if name:
        wanted = _named(new, name)
        pairs = [runs for runs in aligned(old.passes, new.passes) if runs[1] is wanted]
        if not pairs:
            return Printed(None, f"Only {builds[1].build.label} runs {wanted.name} there.", {})
        pair = pairs[0]
        note = f"After {wanted.name}."
    else:
        difference = first_in_substance(old.passes, new.passes, readers)
        if difference is None:
            note = "The IR is the same in substance after every pass that both ran."
            return Printed(None, note, {})
        pair = difference
        note = f"The IR first differs in substance after {pair[1].name}. {MERE_DIFFERENCE}"
    texts = {}
    for resolved, read, run in zip(builds, readers, pair, strict=True):
        texts[abbreviate(resolved.build.label)] = read(run)
    return Printed(pair[1].name, note, texts)

"""Compiles a job again for its printed IR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.reduce.blame import blame
from zoowatch.runners.sweep.executor import Executor, Variant
from zoowatch.zoo.analysis.ir.divergence import aligned, blamed_run, changing_runs
from zoowatch.zoo.analysis.ir.ir_text import first_in_substance, unified
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.ir import text_of
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.errors import Untestable, UserError, suggest
from zoowatch_probe.protocol import Variation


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
    executor: Executor, job: Job, builds: Sequence[UsableBuild], ir: list[int] | str
) -> list[Attempt]:
    attempts = executor.run_variants([(Variant(job, Variation(ir)), each) for each in builds])
    for attempt, resolved in zip(attempts, builds, strict=True):
        if not attempt.passes or (ir and not attempt.ir):
            raise Untestable(
                f"There is no IR to print on {resolved.build.label}. "
                f"The job's outcome is {attempt.outcome}. {attempt.message or ''}"
            )
    return attempts


def _named(attempt: Attempt, name: str) -> PassRun:
    """Of several runs of a pass, the one that failed, or else the first that changed anything."""
    runs = [
        r
        for r in attempt.passes
        if name.lower() in (str(r.seq), r.name.lower(), str(short_name(r.name)).lower())
    ]
    if not runs:
        names = {str(short_name(run.name)) for run in attempt.passes}
        raise UserError(f"The job ran no pass {name!r}. {suggest(name, names)}")
    notable = [blamed_run(attempt.passes, attempt), *changing_runs(attempt.passes)]
    return next((run for run in notable if run and run in runs), runs[0])


def _failing(
    executor: Executor, job: Job, resolved: UsableBuild, attempt: Attempt
) -> tuple[PassRun, str]:
    run = blamed_run(attempt.passes, attempt)
    if attempt.outcome == Outcome.MISMATCH:
        found = blame(executor, Variant(job), resolved)
        shown = (r for r in attempt.passes for each in found.ir if r.seq == each["seq"])
        named = (r for r in attempt.passes if r.name == found.pass_name)
        run = next(shown, next(named, None))
    if run:
        return run, ""
    return attempt.passes[0], f"Outcome: {attempt.outcome}. No pass is known to be at fault. "


def around_pass(
    executor: Executor, job: Job, builds: Sequence[UsableBuild], name: str | None
) -> Printed:
    (first,) = _attempts(executor, job, builds, [])
    run, why = (_named(first, name), "") if name else _failing(executor, job, builds[0], first)
    (second,) = _attempts(executor, job, builds, [run.seq])
    texts = {each["side"]: text_of(each) for each in second.ir if each["name"] == run.name}
    ending = "" if run.wall_ms is not None else " It did not finish."
    others = [str(each.seq) for each in first.passes if each.name == run.name and each is not run]
    also = f" Its other runs: {', '.join(others[:20])}." if others else ""
    return Printed(
        run.name,
        f"{why}Pass run {run.seq}, {run.name}.{ending}{also}",
        {"before": texts.get("before"), "after": texts.get("after")},
    )


def _reader(attempt: Attempt) -> Callable[[PassRun], str | None]:
    """Each distinct output was printed once."""
    by_run = {each["seq"]: each for each in attempt.ir}
    by_mark = {
        run.fingerprint: by_run[run.seq]
        for run in attempt.passes
        if run.seq in by_run and run.fingerprint
    }
    return lambda run: (
        text_of(found)
        if (found := by_run.get(run.seq) or by_mark.get(run.fingerprint or ""))
        else None
    )


def between_builds(
    executor: Executor, job: Job, builds: Sequence[UsableBuild], name: str | None
) -> Printed:
    old, new = _attempts(executor, job, builds, "all")
    readers = _reader(old), _reader(new)
    if name:
        wanted = _named(new, name)
        pair = next((each for each in aligned(old.passes, new.passes) if each[1] is wanted), None)
        note = (
            f"After {wanted.name}."
            if pair
            else f"Only {builds[1].build.label} runs {wanted.name} there."
        )
    else:
        pair = first_in_substance(old.passes, new.passes, readers)
        note = (
            f"The IR first differs in substance after {pair[1].name}."
            if pair
            else "The IR is the same in substance after every pass that both ran."
        )
    if pair is None:
        return Printed(None, note, {})
    texts = {
        abbreviate(b.build.label): read(run)
        for b, read, run in zip(builds, readers, pair, strict=True)
    }
    return Printed(pair[1].name, note, texts)

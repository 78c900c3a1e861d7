"""A regression in one line, which says no more than is known."""

import glob
from dataclasses import replace
from pathlib import Path

from zoowatch.zoo.analysis.regressions import Regression, Transition
from zoowatch.zoo.analysis.verdicts.operators import with_operators
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.records.timings import MEMORY
from zoowatch.zoo.support.words import count, place

_MOST_MODELS_IN_A_COMMAND = 8


def headline(regression: Regression) -> str:
    """Such as "PR 6704 broke 2 qnn models in MergeComposite; fixed by PR 7074"."""
    fixes = regression.fixes
    fixers = " and ".join(map(cause, fixes)) if len(fixes) < 3 else count(len(fixes), "change")
    if regression.onset is None and regression.change.timing:
        text = f"{fixers} {_harm(regression)}"
    elif regression.onset is None:
        text = f"{fixers} fixed {_victims(regression)} that {_trouble(regression)}"
    else:
        text = f"{cause(regression.onset)} {_harm(regression)}"
        if fixes:
            text += f"; {'partly ' if regression.is_open else ''}fixed by {fixers}"
        elif not regression.is_open:
            is_removed = all(member.incident.removed for member in regression.members)
            text += f"; gone since the jobs were {'taken out' if is_removed else 'redefined'}"
    return text if text.startswith(f"{regression.line.compiler}@") else text[0].upper() + text[1:]


def cause(transition: Transition) -> str:
    finding = transition.finding
    if finding and finding.status == Status.DEPENDENCY:
        return "a dependency"
    if finding and finding.is_uncovering:
        commit = finding.first_after.partition("@git:")[2]
        return f"PR {finding.pr}" if finding.pr else f"commit {commit[:10]}"
    if finding and finding.status in (Status.FOUND, Status.HIDDEN):
        is_commit = "@git:" in finding.first_after
        if finding.pr:
            return f"PR {finding.pr}"
        if finding.status == Status.HIDDEN:
            return f"one of {count(len(finding.candidates), 'commit' if is_commit else 'release')}"
        return f"commit {finding.candidates[0][:10]}" if is_commit else finding.first_after
    after = abbreviate(transition.after.label.partition("@")[2]).removeprefix("git:")
    return f"a change between {abbreviate(transition.before.label)} and {after}"


def _victims(regression: Regression) -> str:
    suites = {member.incident.failing.suite for member in regression.members}
    suite = suites.pop() if len(suites) == 1 else None
    return count(len(regression.models), f"{suite} model" if suite else "model")


def _trouble(regression: Regression) -> str:
    change = regression.change
    if change.kind == "composites":
        return f"lacked {change.signature.gist} composites"
    if change.kind == "fallbacks":
        return f"fell back to eager for {change.signature.gist}"
    if change.kind == "precision":
        return "had errors beyond rounding"
    if change.kind == Outcome.MISMATCH:
        where = place(short_name(regression.pass_name), None)
        return f"gave wrong answers{where}{with_operators(regression.operators)}"
    return ("failed a type check" if change.kind == "type-check" else "failed") + _where(regression)


def _where(regression: Regression) -> str:
    where = place(short_name(regression.pass_name), regression.change.signature.stage)
    return where + with_operators(regression.operators)


def _harm(regression: Regression) -> str:
    change, victims = regression.change, _victims(regression)
    if timing := change.timing:
        size, is_more = timing.factor, timing.ratio > 1
        if change.kind == MEMORY:
            return f"made {victims} need {size:.2f}× {'more' if is_more else 'less'} memory"
        how = f"{size:.2f}× {'slower' if is_more else 'faster'}"
        if timing.pass_name:
            return f"made {timing.pass_name} {how} on {victims}"
        mostly = f", most of all in {change.pass_name}" if change.pass_name else ""
        return f"made {victims} {change.kind.removesuffix('-time')} {how}{mostly}"
    if change.kind == "type-check":
        return f"made {victims} fail a type check{_where(regression)}"
    if change.kind == "composites":
        return f"cost {victims} their {change.signature.gist} composites"
    if change.kind == "fallbacks":
        return f"made {victims} fall back to eager for {change.signature.gist}"
    if change.kind == "precision":
        return (
            f"made the outputs of {victims} far less precise{with_operators(regression.operators)}"
        )
    if change.kind == Outcome.SKIPPED:
        return f"left {victims} skipped{_where(regression)}"
    if change.kind == Outcome.FLAKY:
        return f"made {victims} flaky{_where(regression)}"
    if change.is_uncovered:
        article = "an" if change.kind[0] in "aeiou" else "a"
        return f"uncovered {article} {change.kind} in {victims}{_where(regression)}"
    return f"broke {victims}{_where(regression)}"


def bisect_arguments(regression: Regression, transition: Transition) -> list[str] | None:
    """Those of the command that would narrow a turn down. An installation has no history."""
    if "installed" in (transition.before.kind, transition.after.kind):
        return None
    jobs = [member.incident.failing for member in regression.members]
    names = {m.incident.case[0]: m.incident.failing for m in regression.members}
    models = [model_argument(replace(names[name], model=name)) for name in regression.models]
    if len(models) > _MOST_MODELS_IN_A_COMMAND:  # With none, it takes all that it can find again.
        models = sorted({job.suite for job in jobs if job.suite and not job.origin})
    ends = [abbreviate(transition.before.label), abbreviate(transition.after.label)]
    is_fix = transition is not regression.onset
    good, bad = ends[::-1] if is_fix else ends
    return [
        "bisect",
        *models,
        *(["--fix"] if is_fix else []),
        *["--good", good, "--bad", bad],
        *(word for name in sorted({job.pipeline for job in jobs}) for word in ("--pipeline", name)),
        *(word for name in sorted({job.target for job in jobs}) for word in ("--target", name)),
    ]


def model_argument(job: Result) -> str:
    """A store that was shared has lost where its models are, but for their suite."""
    return f"{job.suite}:{glob.escape(job.model)}" if job.suite and not job.origin else job.model


def reproduce_arguments(regression: Regression, folder: Path | None) -> list[str] | None:
    """Those of a command that shows it on one model, from the config's `folder` on any machine.

    Without a `folder`, it works from anywhere on the machine that ran the job.
    """
    member = regression.members[0]
    if member.onset is None:
        return None
    job, (model, pipeline, target) = member.incident.failing, member.incident.case
    origin = job.origin or job.suite or model
    if folder and Path(origin).is_relative_to(folder):
        origin = f"./{Path(origin).relative_to(folder)}"
    is_alone = origin in (model, job.model) or origin.startswith("hf:")
    # What follows the last colon is a pattern, unless it is all of the origin.
    within = origin.rpartition(":")[0] or origin
    return [
        "run",
        origin if is_alone else f"{within}:{glob.escape(model)}",
        *(word for label in member.onset.span for word in ("--build", abbreviate(label))),
        *["--pipeline", pipeline, "--target", target],
    ]

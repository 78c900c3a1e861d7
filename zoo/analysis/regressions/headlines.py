"""A regression in one line, which says no more than is known."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from zoowatch.zoo.analysis.regressions.regression import Regression, Transition
from zoowatch.zoo.analysis.targets import for_targets
from zoowatch.zoo.analysis.verdicts.failures import (
    COMPOSITES,
    FALLBACKS,
    MOVED,
    PRECISION,
    SHAPES,
    TYPE_CHECK,
)
from zoowatch.zoo.analysis.verdicts.rules import is_uncovered
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.records.timings import MEMORY, Timing
from zoowatch.zoo.support.words import count, place

_MOST_FIXERS = 2


def symptom(regression: Regression, among: Collection[str] = ()) -> str:
    """Say what is wrong, as in "Pad (pad_1): mismatch at compare (2 models; …; pass → mismatch)".

    Here and below, `among` are the targets of all jobs in the report.
    """
    change = regression.change
    facts = [count(len(regression.models), "model"), how_compiled(regression, among)]
    if change.old.outcome != change.new.outcome and change.kind in list(Outcome):
        facts.append(", ".join(outcome_turns(regression)))
    if change.kind == PRECISION and len(regression.members) > 1:
        drift = max(member.failing.drift or 0 for member in regression.members)
        facts.append(f"up to {drift:,.0f}× rounding")
    if is_uncovered(change):
        facts.append("an earlier failure hid it on the old build")
    where = place(change.pass_name, change.signature.stage)
    return about(regression, f"{change.kind}{where} ({'; '.join(facts)})")


def has_subject(regression: Regression) -> bool:
    """A slowdown of the typical model, or of a pass, is about no single model or operator."""
    timing = regression.change.timing
    return not (timing and (timing.is_broad or timing.pass_name))


def about(regression: Regression, text: str) -> str:
    """Put the subject of `regression` before `text`."""
    return f"{regression.subject}: {text}" if has_subject(regression) else text


def how_compiled(regression: Regression, among: Collection[str] = ()) -> str:
    """Name the pipelines, and the targets unless they go without saying, as "default for cuda"."""
    return ", ".join(regression.pipelines) + for_targets(regression.targets, among)


def outcome_turns(regression: Regression) -> list[str]:
    changes = [member.change for member in regression.members]
    return sorted({f"{change.old.outcome} → {change.new.outcome}" for change in changes})


def headline(regression: Regression, among: Collection[str] = ()) -> str:
    """Say who did what, as in "Add (net): PR 12 broke 2 models in Fuse; fixed by PR 15"."""
    targets = for_targets(regression.targets, among)
    if regression.onset:
        harm = _harm(_as_it_began(regression))
        text = f"{cause(regression.onset)} {harm}{targets}{_sequel(regression)}"
    elif regression.change.timing:
        text = f"{_fixers(regression)} {_harm(regression)}{targets}"
    else:
        victims = f"{_victims(regression)} that {_trouble(regression)}{targets}"
        verb = "fixed" if is_mended(regression) else "advanced"
        text = f"{_fixers(regression)} {verb} {victims}{_successors(regression)}"
    if has_subject(regression) or text.startswith(f"{regression.line.compiler}@"):
        return about(regression, text)
    return text[0].upper() + text[1:]


def _as_it_began(regression: Regression) -> Regression:
    """Two builds may show only its fix, or a later form, which is not what the culprit did."""
    members = [replace(member, change=member.incident.change) for member in regression.members]
    return replace(regression, members=members)


def title_of_cause(turn: Transition, effects: Sequence[Regression]) -> str:
    """Head the `effects` of one confirmed change, as in "PR 12: 3 regressions in 40 models"."""
    models = {model for regression in effects for model in regression.models}
    if effects[0].change.direction == "regression":
        what = count(len(effects), "regression")
    else:
        what = count(len(effects), "fix", "fixes")
    return f"{cause(turn)}: {what} in {count(len(models), 'model')}"


def is_mended(regression: Regression) -> bool:
    """Say whether some job has got past the failure, and met no other in its place."""
    return any(member.fix and not member.successor for member in regression.members)


def cause(transition: Transition) -> str:
    """Name what made the change, as exactly as a search has shown it."""
    finding = transition.finding
    if finding and finding.status == Status.DEPENDENCY:
        return "a dependency"
    if transition.is_the_machines:
        return "a change of the machine"
    if finding and (finding.is_uncovering or finding.status in (Status.FOUND, Status.HIDDEN)):
        _, is_commit, commit = finding.first_after.partition("@git:")
        if finding.pr:
            return f"PR {finding.pr}"
        if finding.status == Status.HIDDEN:
            return f"one of {count(len(finding.candidates), 'commit' if is_commit else 'release')}"
        return f"commit {commit[:10]}" if is_commit else finding.first_after
    if finding and finding.status == Status.LIBRARIES:
        edit = f"PR {finding.pr}" if finding.pr else "a commit"
        return f"{edit} (or only its fit with the libraries)"
    after = abbreviate(transition.after.label).partition("@")[2].removeprefix("git:")
    return f"a change between {abbreviate(transition.before.label)} and {after}"


def _fixers(regression: Regression) -> str:
    if len(regression.fixes) > _MOST_FIXERS:
        return count(len(regression.fixes), "change")
    return " and ".join(map(_fixer, regression.fixes))


def _fixer(fix: Transition) -> str:
    if fix.finding is None and fix.is_one_commit and fix.after.commit:
        return f"commit {fix.after.commit[:10]} (not confirmed)"
    return cause(fix)


def _sequel(regression: Regression) -> str:
    if regression.fixes:
        verb = "fixed" if is_mended(regression) else "ended"
        if regression.is_open:
            verb = f"partly {verb}"
        return f"; {verb} by {_fixers(regression)}{_successors(regression)}"
    if regression.is_open:
        return ""
    if all(member.incident.removed for member in regression.members):
        return "; gone since the jobs were taken out"
    return "; gone since the jobs were redefined"


def _successors(regression: Regression) -> str:
    """Tell of the models that got past the failure and still do not work."""
    successors = [member.successor for member in regression.members if member.successor]
    if not successors:
        return ""
    models = len({result.model for result in successors})
    outcomes = ", ".join(sorted({result.outcome for result in successors}))
    return f", but {models:,} still {'does' if models == 1 else 'do'} not work ({outcomes})"


def _victims(regression: Regression) -> str:
    suites = {member.failing.suite for member in regression.members}
    noun = "model"
    if len(suites) == 1 and (suite := suites.pop()):
        noun = f"{suite} model"
    return count(len(regression.models), noun)


def _where(regression: Regression) -> str:
    return place(short_name(regression.pass_name), regression.change.signature.stage)


def _trouble(regression: Regression) -> str:
    """Say what the models did before their fix."""
    change = regression.change
    if change.kind == COMPOSITES:
        return f"lacked {change.signature.gist} composites"
    if change.kind == FALLBACKS:
        return f"fell back for {change.signature.gist}"
    if change.kind == PRECISION:
        return "had errors beyond rounding"
    if change.kind == MOVED:
        return "gave other outputs than before"
    if change.kind == Outcome.MISMATCH:
        return f"gave wrong answers{place(short_name(regression.pass_name), None)}"
    if change.kind == TYPE_CHECK:
        return f"failed a type check{_where(regression)}"
    if change.kind == SHAPES:
        return f"lost static shapes{_where(regression)}"
    return f"failed{_where(regression)}"


def _harm(regression: Regression) -> str:
    """Say what the culprit did to the models."""
    change = regression.change
    victims = _victims(regression)
    if change.timing:
        return _timing_harm(change.timing, victims, change.pass_name)
    if change.kind == TYPE_CHECK:
        return f"made {victims} fail a type check{_where(regression)}"
    if change.kind == SHAPES:
        return f"made {victims} lose static shapes{_where(regression)}"
    if change.kind == COMPOSITES:
        return f"cost {victims} their {change.signature.gist} composites"
    if change.kind == FALLBACKS:
        return f"made {victims} fall back for {change.signature.gist}"
    if change.kind == PRECISION:
        return f"made the outputs of {victims} far less precise"
    if change.kind == MOVED:
        return f"changed the outputs of {victims}"
    if change.kind == Outcome.MISMATCH == change.old.outcome:
        return f"made the wrong answers of {victims} far worse{_where(regression)}"
    if change.kind == Outcome.SKIPPED:
        return f"left {victims} skipped{_where(regression)}"
    if change.kind == Outcome.FLAKY:
        return f"made {victims} flaky{_where(regression)}"
    failure = f"{'an' if change.kind[0] in 'aeiou' else 'a'} {change.kind}"
    if change.kind in (Outcome.ILL_TYPED, Outcome.UNSUPPORTED):
        failure += " error"
    if regression.had_failed and is_uncovered(change):
        return f"uncovered {failure} in {victims}{_where(regression)}"
    if regression.had_failed:
        return f"turned an older failure of {victims} into {failure}{_where(regression)}"
    worked = {member.case[0] for member in regression.members if not member.had_failed}
    if len(worked) < len(regression.models):
        others = len(regression.models) - len(worked)
        broken = count(len(worked), "model")
        return f"broke {broken}{_where(regression)} (and {others:,} that had already failed)"
    return f"broke {victims}{_where(regression)}"


def _timing_harm(timing: Timing, victims: str, leading_pass: str | None) -> str:
    is_more = timing.ratio > 1
    if timing.kind == MEMORY:
        return f"made {victims} need {timing.factor:.2f}× {'more' if is_more else 'less'} memory"
    how = f"{timing.factor:.2f}× {'slower' if is_more else 'faster'}"
    if timing.pass_name:
        return f"made {timing.pass_name} {how} on {victims}"
    text = f"made {victims} {timing.kind.removesuffix('-time')} {how}"
    if leading_pass:
        text += f", most of all in {leading_pass}"
    return text

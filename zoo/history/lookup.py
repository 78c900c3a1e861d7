"""Finds the regression that an id names."""

from collections.abc import Iterator
from dataclasses import replace

from zoowatch.zoo.analysis.history.lines import Line
from zoowatch.zoo.analysis.regressions.grouping import merge_lines
from zoowatch.zoo.analysis.regressions.headlines import headline
from zoowatch.zoo.analysis.regressions.ids import IdParts, parts_of
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.history.comparison import Sides, compare
from zoowatch.zoo.history.history import History
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.job_keys import builds_of_jobs, keys_starting, results_by_key
from zoowatch.zoo.support.errors import UserError

NOT_HERE = (
    "An id holds only in the store that gave it, so name that one with --store. Without that "
    "store, run the report's command to reproduce the regression, which prints its id for yours."
)
_MOST_LISTED = 10


def the_regression(history: History, text: str) -> Regression:
    """Return the one regression that `text` names, or raise an error that lists the choices."""
    named = regressions_named(history, text)
    if len(named) == 1:
        return named[0]
    if named:
        raise UserError(
            f"{text.strip()} matches several regressions. "
            f"Give the whole id of one:{_listing(named)}"
        )
    message = f"This store has no regression {text[:60]!r}. {NOT_HERE}"
    still_open = [regression for regression in history.regressions() if regression.is_open]
    signature = parts_of(text.strip().lower()).signature
    if alike := [regression for regression in still_open if regression.signature_id == signature]:
        message += f" These fail in the same way:{_listing(alike)}"
    elif still_open:
        message += f" These are open:{_listing(still_open)}"
    raise UserError(message)


def _listing(regressions: list[Regression]) -> str:
    text = ""
    for regression in regressions[:_MOST_LISTED]:
        text += f"\n  {regression.id}  {headline(regression)}"
    if len(regressions) > _MOST_LISTED:
        text += f"\n  and {len(regressions) - _MOST_LISTED:,} more"
    return text


def regressions_named(history: History, text: str) -> list[Regression]:
    """Return the regression that has the id `text`, or had it, with all its jobs.

    A signature alone names every open regression that has it, so there may be several.
    """
    if not text.isascii():
        return []
    regression_id = text.strip().lower()
    parts = parts_of(regression_id)
    if parts.job and parts.old_job:
        return _between_two_builds(history, parts)

    jobs = []
    if parts.job:
        jobs = results_by_key(history.store, keys_starting(history.store, parts.job))
        jobs = [job for job in jobs if job.build in history.builds]
    lines = [line for line in history.lines if line.is_watched]
    lines += [history.line_of(job.build) for job in jobs]
    candidates = _regressions_on(history, list(dict.fromkeys(lines)))

    for regression in candidates:
        if regression.id == regression_id:
            return [regression]
    for regression in candidates:  # Two regressions that were reported apart can become one.
        for member in regression.members:
            if any(record.regression == regression_id for record in member.records):
                return [regression]
    if parts.job:
        return _holding(candidates, parts.signature, jobs)
    return _open_with_signature(history, regression_id)


def _regressions_on(history: History, lines: list[Line]) -> list[Regression]:
    regressions = []
    for line in lines:
        regressions += history.regressions_on(line)
    return regressions


def _holding(candidates: list[Regression], signature: str, jobs: list[Result]) -> list[Regression]:
    """Find the regression whose id was derived from one of `jobs`, before a search narrowed it."""
    holding = []
    for regression in candidates:
        if regression.signature_id == signature and any(_holds(regression, job) for job in jobs):
            holding.append(regression)
    # A second slowdown can begin while the first, with the same signature, still stands.
    return sorted(holding, key=_place_of_onset)[-1:]


def _holds(regression: Regression, job: Result) -> bool:
    for member in regression.members:
        is_that_job = job.identity == member.failing.identity or job.case == member.case
        if is_that_job and member.stands_on(job.build):
            return True
    return False


def _place_of_onset(regression: Regression) -> int:
    return regression.line.places[regression.onset.after.label] if regression.onset else 0


def _open_with_signature(history: History, signature: str) -> list[Regression]:
    branches = [line for line in history.lines if line.is_branch]
    trunks = [line for line in history.lines if not line.is_branch]
    on_trunks = merge_lines(_regressions_on(history, trunks))
    matches = []
    for regression in on_trunks + _regressions_on(history, branches):
        if regression.signature_id == signature and regression.is_open and regression.onset:
            matches.append(regression)
    return [regression for regression in matches if not regression.excuse] or matches


def _between_two_builds(history: History, parts: IdParts) -> list[Regression]:
    store = history.store
    for old in builds_of_jobs(store, keys_starting(store, parts.old_job)):
        for new in builds_of_jobs(store, keys_starting(store, parts.job)):
            before, after = queries.results_of(store, [old]), queries.results_of(store, [new])
            for sides in _ways_to_pair(before, after, parts.old_job):
                comparison = compare(history, old, new, sides=sides)
                worse = comparison.regressions + comparison.known
                for regression in worse + comparison.fixes + comparison.changed:
                    if regression.signature_id == parts.signature and _has(regression, parts.job):
                        return [regression]
    return []


def _has(regression: Regression, key_start: str) -> bool:
    return any(member.change.new.job.startswith(key_start) for member in regression.members)


def _ways_to_pair(before: list[Result], after: list[Result], old_job: str) -> Iterator[Sides]:
    """Pair as `diff` does. Then pair by name, as `gate` does where the change edits the jobs."""
    yield before, after
    identities = {result.case: result.identity for result in latest(after)}
    named_in_the_id = [result for result in before if result.job.startswith(old_job)]
    by_name = {}
    for result in latest(before) + named_in_the_id:
        identity = identities.get(result.case, result.identity)
        by_name[result.case] = replace(result, identity=identity)
    yield list(by_name.values()), after

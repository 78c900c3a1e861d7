"""`ack`: acknowledge a regression, accept a change, withdraw either, or list them."""

import uuid
from dataclasses import replace
from datetime import date
from pathlib import Path

from zoowatch.zoo.analysis.regressions.headlines import headline
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.triage.acknowledgements import AcknowledgedJob, Acknowledgement
from zoowatch.zoo.analysis.triage.known import entries_for, today
from zoowatch.zoo.analysis.verdicts.changes import Change
from zoowatch.zoo.config import Config, parsed
from zoowatch.zoo.history import History
from zoowatch.zoo.history.lookup import the_regression
from zoowatch.zoo.records.results import now
from zoowatch.zoo.reports.acknowledgements import AckResult
from zoowatch.zoo.store.acknowledgements import put_acknowledgements, standing_acknowledgements
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.support.errors import UserError

_LONGEST_TEXT = 2_000


def acknowledge(
    path: Path,
    config: Config,
    regression: str,
    reason: str,
    owner: str | None,
    until: date | str | None,
    link: str | None,
    accept: bool,
) -> AckResult:
    """Acknowledge the `regression` with that id, in place of what covers nothing but its jobs.

    To renew an acknowledgement, `regression` may be that acknowledgement's own id.
    """
    reason = _text("--reason", reason)
    if owner is not None:
        owner = _text("--owner", owner)
    day = None if until is None else _day(until, accept)
    if link is not None:
        link = parsed("--link", "link", _text("--link", link))

    history = History(Store.open(path, must_write=True), config=config)
    if renewed := _with_id(history, regression):
        regression_id, title, jobs = renewed.regression, renewed.title, renewed.jobs
        replaced = [renewed]
    else:
        named = _regression_named(history, regression)
        regression_id, title = named.id, headline(named)
        forms = _forms_of(named)
        jobs = list(dict.fromkeys(map(AcknowledgedJob.of, forms)))
        cases = {job.case for job in jobs}
        replaced = []
        for earlier in _covering(history, forms):
            if all(job.case in cases for job in earlier.jobs):
                replaced.append(earlier)
    record = Acknowledgement(
        id=uuid.uuid4().hex[:12],
        regression=regression_id,
        title=title,
        reason=reason,
        owner=owner,
        until=day,
        link=link,
        accepted=accept,
        jobs=jobs,
        made_at=now(),
    )
    put_acknowledgements(history.store, [record, *_withdrawn(replaced)])
    return AckResult.of(History(history.store, config=config), [record])


def withdraw(path: Path, config: Config, regression: str) -> AckResult:
    """Withdraw the acknowledgement with the id `regression`, or all that cover that regression."""
    history = History(Store.open(path, must_write=True), config=config)
    if record := _with_id(history, regression):
        records = [record]
    else:
        forms = _forms_of(_regression_named(history, regression))
        records = _covering(history, forms)
        if not records:
            raise _nothing_to_withdraw(config, forms)
    withdrawn = _withdrawn(records)
    put_acknowledgements(history.store, withdrawn)
    return AckResult.of(history, withdrawn)


def _nothing_to_withdraw(config: Config, forms: list[Change]) -> UserError:
    for form in forms:
        for name in entries_for(config.known, form):
            return UserError(
                "That regression has no acknowledgement. The config excuses it: to make it count "
                f"again, edit [known.{name}]."
            )
    return UserError("That regression has no acknowledgement. `zoowatch ack --list` has them all.")


def _regression_named(history: History, text: str) -> Regression:
    regression = the_regression(history, text)
    if regression.onset is None:
        raise UserError(
            f"{regression.id} was not seen to begin, so it is no regression, and fails no gate."
        )
    return regression


def _forms_of(regression: Regression) -> list[Change]:
    """List each job's failure as it began, and as it last showed."""
    forms = []
    for member in regression.members:
        forms += [member.change, member.incident.latest_form]
    return forms


def listed(store: Store, config: Config) -> AckResult:
    return AckResult.of(History(store, config=config), standing_acknowledgements(store))


def _withdrawn(records: list[Acknowledgement]) -> list[Acknowledgement]:
    return [replace(record, withdrawn_at=now()) for record in records]


def _with_id(history: History, text: str) -> Acknowledgement | None:
    """Return the standing acknowledgement that `text` names, if it names one."""
    name = text.strip().lower()
    for record in standing_acknowledgements(history.store):
        if name in (record.name, record.id):
            return record
    if name.startswith("ack:"):
        raise UserError(
            f"There is no acknowledgement {text[:60]!r}, or it was withdrawn or replaced. "
            "`zoowatch ack --list` has them all."
        )
    return None


def _covering(history: History, changes: list[Change]) -> list[Acknowledgement]:
    names: set[str] = set()
    for change in changes:
        names.update(entries_for(history.known.entries, change))
    return [record for record in standing_acknowledgements(history.store) if record.name in names]


def _text(option: str, given: str) -> str:
    """Check the text `given` to an `option`, and return it as one line."""
    text = " ".join(given.split()) if isinstance(given, str) else ""
    if not text or text == "TEXT":  # The printed command has that word.
        raise UserError(f"{option} needs some text of your own, such as why, or who.")
    is_plain = not any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in text)
    if len(text) > _LONGEST_TEXT or not is_plain:
        raise UserError(f"{option} takes plain text of up to {_LONGEST_TEXT:,} characters.")
    return text


def _day(given: date | str, accept: bool) -> date:
    if accept:
        raise UserError("An accepted change does not lapse. Leave out --until or --accept.")
    day: date = parsed("--until", "day", given)
    if day <= today():
        raise UserError(
            f"The acknowledgement would lapse on {day}, and today is already {today()} in UTC. "
            "Give --until a later day."
        )
    return day

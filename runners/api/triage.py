"""`ack`: acknowledge a regression, accept a change, withdraw either, or list them."""

import uuid
from dataclasses import replace
from datetime import date
from pathlib import Path

from zoowatch.runners.api.regression_ids import changes_named
from zoowatch.zoo.analysis.triage.acknowledgements import AcknowledgedJob, Acknowledgement
from zoowatch.zoo.analysis.triage.known import entries_for, today
from zoowatch.zoo.analysis.verdicts.rules import Change
from zoowatch.zoo.config import Config, parsed
from zoowatch.zoo.history import History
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
    """It replaces those that cover nothing else. To renew one, `regression` may be its own id."""
    terms = (
        _text("--reason", reason),
        None if owner is None else _text("--owner", owner),
        None if until is None else _day(until, accept),
        None if link is None else parsed("--link", "link", _text("--link", link)),
    )
    history = History(_writable(path), config=config)
    if renewed := _with_id(history, regression):
        name, title, jobs, replaced = renewed.regression, renewed.title, renewed.jobs, [renewed]
    else:
        name, (title, changes) = regression.strip().lower(), changes_named(history, regression)
        jobs = list(dict.fromkeys(map(AcknowledgedJob.of, changes)))
        cases = {job.case for job in jobs}
        earlier = _covering(history, changes)
        replaced = [each for each in earlier if cases >= {job.case for job in each.jobs}]
    made = Acknowledgement(uuid.uuid4().hex[:12], name, title, *terms, accept, jobs, now())
    put_acknowledgements(history.store, [made, *_withdrawn(replaced)])
    return AckResult.of(History(history.store, config=config), [made])


def withdraw(path: Path, config: Config, regression: str) -> AckResult:
    """`regression` is the id of an acknowledgement, or of a regression that has some."""
    history = History(_writable(path), config=config)
    if own := _with_id(history, regression):
        found = [own]
    else:
        changes = changes_named(history, regression)[1]
        if not (found := _covering(history, changes)):
            listed = [name for each in changes for name in entries_for(config.known, each)]
            raise UserError(
                "That regression has no acknowledgement. The config excuses it: to make it count "
                f"again, edit [known.{listed[0]}]."
                if listed
                else "That regression has no acknowledgement. `zoowatch ack --list` has them all."
            )
    put_acknowledgements(history.store, gone := _withdrawn(found))
    return AckResult.of(history, gone)


def listed(store: Store, config: Config) -> AckResult:
    return AckResult.of(History(store, config=config), standing_acknowledgements(store))


def _writable(path: Path) -> Store:
    if path.is_dir():
        raise UserError(
            f"{path} is a folder, and an export is only read. Make a store of it with "
            "`zoowatch import`, and acknowledge there."
        )
    return Store.open(path)


def _withdrawn(records: list[Acknowledgement]) -> list[Acknowledgement]:
    return [replace(each, withdrawn_at=now()) for each in records]


def _with_id(history: History, text: str) -> Acknowledgement | None:
    name = text.strip().lower()
    found = next(
        (each for each in standing_acknowledgements(history.store) if name in (each.name, each.id)),
        None,
    )
    if found is None and name.startswith("ack:"):
        raise UserError(
            f"There is no acknowledgement {text[:60]!r}, or it was withdrawn or replaced. "
            "`zoowatch ack --list` has them all."
        )
    return found


def _covering(history: History, changes: list[Change]) -> list[Acknowledgement]:
    names = {name for each in changes for name in entries_for(history.known, each)}
    return [each for each in standing_acknowledgements(history.store) if each.name in names]


def _text(option: str, given: str) -> str:
    """As one line."""
    text = " ".join(given.split()) if isinstance(given, str) else ""
    if not text or text == "TEXT":  # The printed command has that word.
        raise UserError(f"{option} needs some text of your own, such as why, or who.")
    if len(text) > _LONGEST_TEXT or any(c < " " or "\ud800" <= c <= "\udfff" for c in text):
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

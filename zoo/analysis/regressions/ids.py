"""The id of a regression. Reports, pages, bundles, webhooks, comments and `ack` all use it.

A command that only reads the store must be able to name a regression, so an id is first derived:
SIGNATURE-JOB, where JOB starts the key of the smallest failing job. If only a direct comparison of
two builds shows the regression, the id also has that job's key on the old build.

The first round that sees the regression stores its id. From then on nothing changes the id: no
rebase, no new name and no better signature.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from zoowatch.zoo.analysis.regressions.regression import Regression

_JOB_DIGITS = 8
_PART_DIGITS = 4


class IdParts(NamedTuple):
    signature: str
    job: str = ""
    old_job: str = ""


def parts_of(regression_id: str) -> IdParts:
    """Split an id into what it was derived from. A signature alone has no jobs."""
    without_suffix = regression_id.partition(".")[0]
    return IdParts(*without_suffix.split("-", 2))


def with_ids(regressions: Sequence[Regression], stored_ids: Collection[str]) -> list[Regression]:
    """Name the `regressions` of one line. No two get one id, and no new id is in `stored_ids`."""
    ids: dict[Regression, str] = {}
    taken: set[str] = set()

    # A later search can show that what was stored as one regression has two culprits. The part
    # with the oldest record keeps the id, and the others add a suffix to it.
    recorded = [regression for regression in regressions if regression.records]
    recorded.sort(key=lambda regression: (regression.records[0].number, regression.records[0].id))
    for regression in recorded:
        record = regression.records[0]
        ids[regression] = record.regression
        if record.regression in taken:
            ids[regression] += f".{record.id[:_PART_DIGITS]}"
        taken.add(ids[regression])

    # One job key can begin to fail twice, as when a branch is reset to an earlier commit.
    for regression in regressions:
        if regression in ids:
            continue
        candidate = derived = _derived_id(regression)
        numbers = itertools.count(2)
        while candidate in taken or candidate in stored_ids:
            candidate = f"{derived}.{next(numbers)}"
        ids[regression] = candidate
        taken.add(candidate)
    return [replace(regression, id=ids[regression]) for regression in regressions]


def _derived_id(regression: Regression) -> str:
    smallest = regression.members[0]
    if regression.line.is_pair:
        jobs = [smallest.change.new, smallest.change.old]
    else:
        jobs = [smallest.failing]
    keys = [result.job[:_JOB_DIGITS] for result in jobs]
    return "-".join([regression.signature_id, *keys])

"""What a shared export keeps. A column that is not named here stays out, new ones too."""

from collections.abc import Callable
from typing import Any

import pyarrow

from zoowatch.zoo.analysis.verdicts.signatures import gist
from zoowatch.zoo.analysis.verdicts.telling_lines import telling_lines
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import FACTS, Attempt
from zoowatch.zoo.support.hashing import digest

Rule = Callable[[Any], Any]

# Whole tables. One team's acknowledgement must not excuse a regression in another team's store.
LEFT_OUT = ("acknowledgements", "deliveries")


def _as_it_is(value: Any) -> Any:
    return value


def _kept(names: str, **others: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), _as_it_is) | others


def _each(rules: dict[str, Rule]) -> Rule:
    return lambda items: [_apply(rules, item) for item in items]


def _apply(rules: dict[str, Rule], row: dict[str, Any]) -> dict[str, Any]:
    return {name: rule(row[name]) for name, rule in rules.items() if row.get(name) is not None}


def _without_private_message(row: dict[str, Any]) -> None:
    """Replace the message of `row`, an attempt, where even its gist may hold private text."""
    if row.get("outcome") == Outcome.UNTESTED:  # It may quote a build command or an address.
        row["message"] = "Our side failed."
    elif row.get("wrong"):  # It may quote a script, and its signature needs only its facts.
        facts: dict[str, Any] = {name: row.get(name) for name in FACTS}
        attempt = Attempt(row["job"], Outcome.MISMATCH, message=f"wrong {row['wrong']}", **facts)
        row["message"] = "\n".join(telling_lines(attempt))


def _findings(rules: dict[str, Rule]) -> Rule:
    """Make the rule for a search's findings. The message of a mismatch may quote a script."""

    def redact(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
        rows = [_apply(rules, finding) for finding in findings]
        for row in rows:
            if row.get("kind") == Outcome.MISMATCH:
                row["message"] = "wrong outputs"
        return rows

    return redact


def _versions(packages: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, "(from a URL)" if ":" in version else version) for name, version in packages]


_RULES = {
    "runs": _kept("id started_at finished_at planned known seen_at"),
    "commits": _kept("id parent"),
    "footprints": _kept("id"),
    "timings": _kept(
        "id run old new old_id new_id kind subject pass_name status ratio low high detectable "
        "rounds old_value new_value passes affected measured_at"
    ),
    "blames": _kept("job pass_name note"),
    "bundles": _kept("job title made_at"),
    "rounds": _kept("id run head base state started_at finished_at zoo verdict"),
    "zoos": _kept("id", jobs=_each(_kept("model pipeline target", doubt=gist))),
    "reported": _kept(
        "id regression identity model pipeline target failure build opened_in closed_in changed_at"
    ),
    "announcements": _kept("id regression event head made_at"),
    "removals": _kept("kind name removed noted_at"),
    "format_3_notices": _kept("id event signature model build sent_at", webhook=digest),
    "builds": _kept(
        "id label compiler kind version date python platform commit parents depth pr shares "
        "used_at",
        packages=_versions,
        problem=lambda _: "It could not be built or loaded.",
    ),
    "models": _kept("id reference operators dtypes size"),
    "jobs": _kept(
        "key pairing shares model model_id frontend suite tags build build_id pipeline "
        "target run planned_at network identity timeout memory"
    ),
    "attempts": _kept(
        "number id job run finished_at outcome stage pass_name goal stages checkers composites "
        "latencies_ms max_error peak_memory inherited_from hardware code conversion layers pruned "
        "frozen unreadable passes_before offloaded left_behind fallbacks drift score "
        "wrong at_fault right_without converting compared cause signal outdated",
        message=gist,
        faults=_each(_kept("pass_name stage checker usual", diagnostic=gist)),
    ),
    "pass_runs": _kept(
        "attempt seq parent depth name stage start_ms wall_ms self_cpu_ms verdict fingerprint "
        "changed"
    ),
    "searches": _kept(
        "id run good bad fix started_at finished_at native_builds native_seconds steps",
        findings=_findings(
            _kept(
                "status candidates pr last_before first_after kind stage pass_name models "
                "pipelines",
                message=gist,
            )
        ),
    ),
}


def redacted(table: str, batch: Any) -> Any:
    rules = _RULES[table]
    if table == "pass_runs":  # Too many to go row by row.
        columns = [
            batch[f.name] if f.name in rules else pyarrow.nulls(len(batch), f.type)
            for f in batch.schema
        ]
        return pyarrow.RecordBatch.from_arrays(columns, schema=batch.schema)
    rows = [_apply(rules, row) for row in batch.to_pylist()]
    if table == "attempts":
        for row in rows:
            _without_private_message(row)
    return pyarrow.RecordBatch.from_pylist(rows, batch.schema)

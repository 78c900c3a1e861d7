"""What a shared export keeps. A column that is not named here stays out, new ones too."""

from collections.abc import Callable
from typing import Any

import pyarrow

from zoowatch.zoo.analysis.verdicts.signatures import gist
from zoowatch.zoo.analysis.verdicts.telling_lines import telling_lines
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import FACTS, Attempt

Rule = Callable[[Any], Any]  # turns a column's value into what is shared of it

# These tables stay out. One team's acknowledgement must not excuse another team's regression.
LEFT_OUT = ("acknowledgements", "deliveries")


def _as_it_is(value: Any) -> Any:
    return value


def _kept(names: str, **others: Rule) -> dict[str, Rule]:
    """Return the rules that keep the columns in `names` as they are, and change the `others`."""
    return dict.fromkeys(names.split(), _as_it_is) | others


def _list_of(rules: dict[str, Rule]) -> Rule:
    """Make the rule for a list of structs, whose fields have these `rules`."""
    return lambda items: [_apply(rules, item) for item in items]


def _apply(rules: dict[str, Rule], row: dict[str, Any]) -> dict[str, Any]:
    shared = {}
    for name, rule in rules.items():
        if row.get(name) is not None:
            shared[name] = rule(row[name])
    return shared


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
    shared = []
    for name, version in packages:
        is_url = ":" in version
        shared.append((name, "(from a URL)" if is_url else version))
    return shared


_RULES = {
    "runs": _kept("id started_at finished_at planned known seen_at arrival"),
    "commits": _kept("id parent"),
    "footprints": _kept("id"),
    "timings": _kept(
        "id run old new old_id new_id kind subject pass_name status ratio low high detectable "
        "rounds old_value new_value passes affected measured_at arrival"
    ),
    "blames": _kept("job pass_name note"),
    "bundles": _kept("id regression kind job title made_at arrival"),
    "rounds": _kept("id run head base state started_at finished_at zoo verdict arrival"),
    "zoos": _kept("id", jobs=_list_of(_kept("model pipeline target", doubt=gist))),
    "reported": _kept(
        "id regression identity model pipeline target failure build opened_in closed_in "
        "number arrival"
    ),
    "announcements": _kept("id regression event head arrival"),
    "removals": _kept("kind name removed arrival"),
    "builds": _kept(
        "id label compiler kind version date python platform commit parents depth pr shares "
        "arrival",
        packages=_versions,
        problem=lambda _: "It could not be built or loaded.",
    ),
    "models": _kept("id reference operators dtypes size"),
    "jobs": _kept(
        "key pairing shares model model_id frontend suite tags build build_id pipeline "
        "target run arrival network identity timeout memory"
    ),
    "attempts": _kept(
        "number id job run finished_at outcome stage pass_name goal stages checkers composites "
        "latencies_ms max_error peak_memory inherited_from hardware code conversion layers pruned "
        "frozen unreadable passes_before offloaded left_behind fallbacks drift score "
        "wrong at_fault right_without converting compared cause signal outdated",
        message=gist,
        faults=_list_of(_kept("pass_name stage checker usual", diagnostic=gist)),
    ),
    "pass_runs": _kept(
        "attempt seq parent depth name stage start_ms wall_ms self_cpu_ms verdict fingerprint "
        "changed"
    ),
    "searches": _kept(
        "id run good bad fix started_at finished_at native_builds native_seconds steps arrival",
        findings=_findings(
            _kept(
                "status candidates pr last_before first_after kind stage pass_name models "
                "pipelines jobs",
                message=gist,
            )
        ),
    ),
}


def redacted(table: str, batch: Any) -> Any:
    """Return what is shared of `batch`, which holds rows of `table`."""
    rules = _RULES[table]
    if table == "pass_runs":  # Too many to go row by row.
        columns = []
        for column in batch.schema:
            if column.name in rules:
                columns.append(batch[column.name])
            else:
                columns.append(pyarrow.nulls(len(batch), column.type))
        return pyarrow.RecordBatch.from_arrays(columns, schema=batch.schema)
    rows = [_apply(rules, row) for row in batch.to_pylist()]
    if table == "attempts":
        for row in rows:
            _without_private_message(row)
    return pyarrow.RecordBatch.from_pylist(rows, batch.schema)

"""What the queries share: reading rows, and narrowing them to some jobs on some builds."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import ENUMS, FACTS, Result
from zoowatch.zoo.store.database import Connection, Store
from zoowatch_probe.facts import Cause

Row = dict[str, Any]

NOT_RUN = "Not run yet: its run was stopped, or is still going."

# A list of strings as one parameter. DuckDB converts a Python list slowly, item by item.
STRINGS = "(SELECT unnest(json_extract_string(?, '$[*]')))"

# Of raw.verdicts: another try would change nothing. A build's libraries stay what they are.
IS_FINAL = f"(outcome != 'untested' OR cause = '{Cause.OTHER_LIBRARIES}') AND NOT is_outdated"

# The `latest` jobs, where `ran` numbers the attempt that has a job's pass runs and figures. For an
# inherited result, that is the attempt on the earlier commit.
RAN = """(
    SELECT latest.*, coalesce(origin.number, latest.number) AS ran FROM latest LEFT JOIN (
        SELECT heir.number AS heir, origin.number
        FROM raw.attempts heir JOIN raw.attempts origin ON origin.id = heir.inherited_attempt
    ) origin ON heir = latest.number
)"""

# Of a planned job joined with its details.
RESULT_COLUMNS = f"""
    model, build, pipeline, target, frontend, suite, network, tags, key AS job, pairing,
    coalesce(pass_name, CASE WHEN outcome = 'mismatch' THEN blamed_pass END) AS pass_name,
    stage, composites, fallbacks, unknown_types, inherited_from, origin, arrival,
    coalesce(outcome, 'untested') AS outcome,
    CASE WHEN outcome IS NULL THEN '{NOT_RUN}' ELSE message END AS message,
    coalesce(goal, 'compare') AS goal,
    coalesce(faults, []) AS faults,
    coalesce(checkers, []) AS checkers,
    operators, dtypes, size,
    identity, removed, timeout, memory, failed_as, passes_before, printed, max_error, drift, score,
    coalesce(tested, 0) AS attempts,
    coalesce(passed, 0) AS passed,
    coalesce(frozen, false) AS frozen,
    coalesce(unreadable, false) AS unreadable,
    coalesce(first_attempt, 0) AS first_attempt,
    coalesce(last_attempt, 0) AS last_attempt,
    coalesce(changes_since, 0) AS changes_since,
    relative_error, checksums, first_run, last_run, machine, attempt_message, {", ".join(FACTS)}
"""
_OFTEN_EQUAL = (
    "model", "build", "pipeline", "target", "frontend", "suite", "network", "pairing",
    "identity", "pass_name", "inherited_from", "origin", "message", "printed", "last_run",
    "first_run", "machine",
)  # fmt: skip
# DuckDB hands over text far faster than nested values.
_AS_JSON = (
    "tags", "faults", "checkers", "operators", "dtypes", "passes_before", "unknown_types",
    "composites", "fallbacks", "failed_as", "checksums",
)  # fmt: skip
_ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Scope:
    """Which jobs are wanted. None means any."""

    suite: str | None = None
    frontend: str | None = None
    pipeline: str | None = None
    target: str | None = None
    model: str | None = None

    @property
    def condition(self) -> str:
        """The SQL condition on a job, with a parameter for each of `values`."""
        conditions = ["true"]
        for column, value in vars(self).items():
            if value is not None:
                conditions.append(f"{column} = ?")
        return " AND ".join(conditions)

    @property
    def values(self) -> list[str]:
        return [value for value in vars(self).values() if value is not None]

    def includes(self, result: Result) -> bool:
        return all(wanted in (None, getattr(result, name)) for name, wanted in vars(self).items())


def read_rows(store: Store, query: str, *parameters: object) -> list[Row]:
    with store.reading() as connection:
        return rows_of(connection, query, *parameters)


def rows_of(connection: Connection, query: str, *parameters: object) -> list[Row]:
    rows = []
    for names, batch in _batches(connection, query, *parameters):
        rows += [dict(zip(names, row, strict=True)) for row in batch]
    return rows


def _batches(
    connection: Connection, query: str, *parameters: object
) -> Iterator[tuple[list[str], list[tuple[Any, ...]]]]:
    """Yield the names of the answer's columns with each batch of its rows."""
    cursor = connection.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    while batch := cursor.fetchmany(_ROWS_AT_ONCE):
        yield names, batch


def results_about(
    store: Store, builds: Sequence[Build], scope: Scope, query: str, *parameters: object
) -> list[Result]:
    """Run a `query` of RESULT_COLUMNS as `about_jobs` does, and return its rows as results.

    Each distinct value is converted once, and the results share it.
    """
    names = [field.name for field in fields(Result)]
    selected = [f"to_json({name})" if name in _AS_JSON else name for name in names]
    query = f"SELECT {', '.join(selected)} FROM ({query})"
    whole_query, first_parameters = _over_jobs(builds, scope, query)
    converters: dict[str, Callable[[str], Any]] = {**ENUMS}
    converters |= dict.fromkeys(_OFTEN_EQUAL, sys.intern)
    converters |= dict.fromkeys(_AS_JSON, json.loads)
    readers = {names.index(name): _once_each(converters[name]) for name in converters}

    results: list[Result] = []
    with store.reading() as connection:
        for _, rows in _batches(connection, whole_query, *first_parameters, *parameters):
            columns: list[Iterable[Any]] = list(zip(*rows, strict=True))
            for index, read in readers.items():
                columns[index] = map(read, columns[index])
            results += map(Result, *columns)
    return results


def _once_each(convert: Callable[[str], Any]) -> Callable[[str | None], Any]:
    @cache
    def read(text: str | None) -> Any:
        return None if text is None else convert(text)

    return read


def about_jobs(
    store: Store, builds: Sequence[Build], scope: Scope, query: str, *parameters: object
) -> list[Row]:
    """Run a query over these tables, where `place` is the build's index in `builds`:

    planned: every job that was ever planned there, with its outcome unless it is still owed.
    stretches: the same, and also the outcomes that a change of machine has replaced.
    latest: of the planned jobs with the same names, the one that was planned last, unless it is
        untested and has since left the zoo.
    details: the rest of the attempts, to be joined on `number`.
    """
    whole_query, first_parameters = _over_jobs(builds, scope, query)
    return read_rows(store, whole_query, *first_parameters, *parameters)


def _over_jobs(builds: Sequence[Build], scope: Scope, query: str) -> tuple[str, list[str]]:
    """Put the tables of `about_jobs` before `query`. Returns that, and the tables' parameters."""
    tables = f"""
        WITH places AS (
            SELECT unnest(ids) AS build_id, unnest(labels) AS build,
                generate_subscripts(ids, 1) - 1 AS place
            FROM (
                SELECT json_extract_string(?, '$[*]') AS ids,
                    json_extract_string(?, '$[*]') AS labels
            )
        ), stretches AS NOT MATERIALIZED (
            SELECT j.* REPLACE (coalesce(identity, pairing) AS identity), place, s.* EXCLUDE (job),
                model IN (SELECT name FROM raw.removals WHERE removed AND kind = 'model')
                OR pipeline IN (SELECT name FROM raw.removals WHERE removed AND kind = 'pipeline')
                AS removed,
                m.operators, m.dtypes, m.size, b.pass_name AS blamed_pass
            FROM raw.jobs j JOIN places USING (build_id, build)
            LEFT JOIN derived.stretches s ON s.job = j.key
            LEFT JOIN raw.models m ON m.id = j.model_id
            LEFT JOIN raw.blames b ON b.job = j.key
            WHERE {scope.condition}
        ), planned AS NOT MATERIALIZED (
            FROM stretches WHERE is_replaced IS NOT TRUE
        ), latest AS NOT MATERIALIZED (
            FROM planned QUALIFY row_number() OVER (
                PARTITION BY place, model, pipeline, target ORDER BY arrival DESC, key
            ) = 1 AND NOT (removed AND coalesce(outcome, 'untested') = 'untested')
        ), details AS NOT MATERIALIZED (
            SELECT * EXCLUDE (id, job, run, outcome, message) FROM raw.attempts
        )
    """
    ids = json.dumps([build.id for build in builds])
    labels = json.dumps([build.label for build in builds])
    return f"{tables} FROM ({query})", [ids, labels, *scope.values]

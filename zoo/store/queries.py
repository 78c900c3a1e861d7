"""Reading the store. The command line and the dashboard share these."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import duckdb
from packaging.version import InvalidVersion, Version

from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.failure_keys import FailureKey
from zoowatch.zoo.records.ir import Blame, Snapshot
from zoowatch.zoo.records.results import PassRun, Result
from zoowatch.zoo.records.searches import Finding, Search, SearchedJob, SearchStep, Status
from zoowatch.zoo.records.specs import abbreviate, libraries_in, parse_single
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import (
    IS_FINAL,
    RESULT_COLUMNS,
    STRINGS,
    Scope,
    read_rows,
    results_about,
    rows_of,
)
from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import listing

_ROWS_AT_ONCE = 100_000
_JOBS_AT_ONCE = 20_000  # DuckDB needs 3 kB for each while it works out their results.


def known_jobs(store: Store, keys: Iterable[str]) -> set[str]:
    """Return the job keys among `keys` that have a result, and so need not run again."""
    query = f"""
        SELECT job FROM raw.verdicts WHERE {IS_FINAL} AND job IN {STRINGS}
    """
    wanted = set(keys)
    with store.reading() as connection:
        rows = connection.execute(query, [json.dumps(list(wanted))]).fetchall()
    # Subtracting twice returns the caller's own strings, so that none is held twice.
    unknown = wanted - {key for (key,) in rows}
    return wanted - unknown


def tested_builds(store: Store) -> set[str]:
    """Return the id of each build that has a result."""
    query = """
        SELECT DISTINCT build_id FROM raw.jobs JOIN derived.standing ON job = key
        WHERE outcome != 'untested'
    """
    with store.reading() as connection:
        return {build for (build,) in connection.execute(query).fetchall()}


def stored_builds(store: Store) -> list[Build]:
    """List the build that each label last meant; by compiler, oldest first."""
    query = f"""
        SELECT {", ".join(field.name for field in fields(Build))} FROM raw.builds
        WHERE kind != 'control'
        QUALIFY row_number() OVER (PARTITION BY label ORDER BY arrival DESC) = 1
    """
    return sorted((Build(**row) for row in read_rows(store, query)), key=_position)


def _position(build: Build) -> tuple[Any, ...]:
    """Order a compiler's builds: those with a version, then those without one, then commits."""
    if build.kind == "git":
        return build.compiler, 2, build.depth, build.label
    try:
        version = Version(parse_single(build.label).revision or build.version or "")
    except InvalidVersion:
        return build.compiler, 1, build.label
    return build.compiler, 0, version, build.kind == "installed"


class MissingBuild(UserError):
    def __init__(self, spec: str, held: str) -> None:
        super().__init__(spec, held)
        self.spec = spec
        self.held = held
        self.remedy = f"To make them, give `run` your models and --build {spec}."

    def __str__(self) -> str:
        others = f"\nIt has: {self.held}." if self.held else ""
        return f"The store has no results for {self.spec}. {self.remedy}{others}"


def find_build(store: Store, text: str) -> Build:
    """Return the one stored build that `text` names, in full or abbreviated."""
    spec = parse_single(text)
    builds = stored_builds(store)
    matching = [build for build in builds if spec.names(build.label)]
    for build in matching:
        if build.label == str(spec):
            return build
    if len({build.commit or build.label for build in matching}) > 1:
        labels = [build.label for build in matching]
        raise UserError(f"{spec} could be {listing(labels)}. Write it in full.")
    if matching:  # Of one commit on several releases' libraries, the newest release's.
        return max(matching, key=lambda build: Version(libraries_in(build.compiler) or "0"))
    held = listing([abbreviate(build.label) for build in reversed(builds)], 10)
    raise MissingBuild(str(spec), held)


def results_of(store: Store, builds: Iterable[Build], scope: Scope | None = None) -> list[Result]:
    """List the result of each job planned on `builds`. One that is still owed is `untested`."""
    query = f"""
        SELECT {RESULT_COLUMNS} FROM planned LEFT JOIN details USING (number)
        ORDER BY arrival, model, pipeline, target
    """
    return results_about(store, list(builds), scope or Scope(), query)


def results_for(store: Store, jobs: Sequence[Job]) -> list[Result]:
    """List the results of `jobs`, which must have been planned, in the same order."""
    query = f"""
        SELECT {RESULT_COLUMNS}
        FROM (FROM planned WHERE key IN {STRINGS}) LEFT JOIN details USING (number)
    """
    results: list[Result] = []
    for start in range(0, len(jobs), _JOBS_AT_ONCE):
        part = jobs[start : start + _JOBS_AT_ONCE]
        builds = list({job.build.label: job.build for job in part}.values())
        keys = json.dumps([job.key for job in part])
        stored = {}
        for result in results_about(store, builds, Scope(), query, keys):
            stored[result.job, result.model, result.build, result.pipeline] = result
        for job in part:
            results.append(stored[job.key, job.model.name, job.build.label, job.pipeline.name])
    return results


def last_untested(store: Store, job: str) -> str | None:
    """Return the message of the latest attempt at `job` that ended as `untested`."""
    query = "SELECT arg_max(message, number) AS why FROM raw.attempts WHERE job = ? AND outcome = ?"
    why: str | None = read_rows(store, query, job, "untested")[0]["why"]
    return why


def stored_searches(store: Store) -> list[Search]:
    """List the searches that have findings, the latest first."""
    query = """
        SELECT * EXCLUDE (run, arrival) REPLACE (
            epoch_us(started_at) AS started_at, epoch_us(finished_at) AS finished_at
        )
        FROM raw.searches WHERE len(findings) > 0
        ORDER BY arrival DESC
    """
    rows = read_rows(store, query)
    for row in rows:
        row["steps"] = [SearchStep(**step) for step in row["steps"]]
        row["findings"] = [_finding(stored) for stored in row["findings"]]
    return [Search(**row) for row in rows]


def _finding(row: dict[str, Any]) -> Finding:
    jobs = []
    for job in row["jobs"]:
        job["failure"] = FailureKey(**job["failure"])
        jobs.append(SearchedJob(**job))
    row.update(status=Status(row["status"]), jobs=jobs)
    return Finding(**row)


@dataclass(frozen=True)
class Detail:
    """All that is known of one job: the attempt that stands for it, and the others in brief."""

    attempt: dict[str, Any]
    passes: list[PassRun]
    attempts: list[dict[str, Any]]
    blame: Blame | None

    @property
    def is_shared(self) -> bool:
        """Whether a shared export has cut its messages. That drops the host too."""
        return self.attempt["host"] is None

    @property
    def ir(self) -> list[Snapshot]:
        if self.blame and self.blame.ir:
            return self.blame.ir
        return self.attempt["ir"] or []


def detail_of(store: Store, job: str) -> Detail | None:
    """Return all that the store has of the job with the key `job`, or None if it never ran."""
    with store.reading() as connection:
        verdicts = rows_of(connection, "FROM raw.verdicts WHERE job = ?", job)
        if not verdicts:
            return None
        attempt = verdicts[0]
        query = "SELECT * EXCLUDE (attempt) FROM raw.pass_runs WHERE attempt = ? ORDER BY seq"
        passes = [PassRun(**row) for row in rows_of(connection, query, attempt["number"])]
        query = """
            SELECT outcome, stage, pass_name AS pass, host, finished_at
            FROM raw.attempts WHERE job = ? ORDER BY number
        """
        attempts = rows_of(connection, query, job)
        blames = rows_of(connection, "FROM raw.blames WHERE job = ?", job)
    blame = Blame(**blames[0]) if blames else None
    return Detail(attempt=attempt, passes=passes, attempts=attempts, blame=blame)


class Traces(NamedTuple):
    """What a job has left that may point to a commit."""

    diagnostic: str = ""
    pipeline_passes: Sequence[str] = ()


def traces_of(store: Store, job: str) -> Traces:
    query = """
        SELECT coalesce(diagnostic, ''), coalesce(pipeline_passes, [])
        FROM raw.verdicts WHERE job = ?
    """
    with store.reading() as connection:
        row = connection.execute(query, [job]).fetchone()
    return Traces(*row) if row else Traces()


def user_query(store: Store, text: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Run the one read-only statement in `text`, and return its columns' names and its rows."""
    with store.reading(alone=True) as connection:
        try:
            statements = connection.extract_statements(text)
            reads = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
            if len(statements) != 1 or statements[0].type not in reads:
                raise UserError("`sql` is read-only, and takes one SELECT, DESCRIBE or EXPLAIN.")
            # Through Arrow, as DuckDB itself needs pytz to return a time with a zone.
            reader: Any = connection.sql(text).to_arrow_reader(_ROWS_AT_ONCE)
            batches = []
            row_count = 0
            for batch in reader:
                batches.append(batch)
                row_count += batch.num_rows
                if row_count > limits.SQL_ROWS:
                    raise UserError(
                        f"The answer has over {limits.SQL_ROWS:,} rows. Add a LIMIT or a GROUP BY, "
                        "or take the tables whole with `zoowatch export`."
                    )
        except (duckdb.Error, OSError) as error:  # Arrow hands on a late error as the latter.
            raise UserError(
                f"{error}\nThe views are results, passes, builds, searches, culprits, timings, "
                "rounds and acknowledgements."
            ) from error
    rows: list[tuple[Any, ...]] = []
    for batch in batches:
        columns = [column.to_pylist(maps_as_pydicts="lossy") for column in batch.columns]
        rows += zip(*columns, strict=True)
    return reader.schema.names, rows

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
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import RESULT_COLUMNS, STRINGS, Scope, results_about, rows_of
from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import listing

_ROWS_AT_ONCE = 100_000
_JOBS_AT_ONCE = 20_000  # DuckDB needs 3 kB for each while it works out their results.


def known_jobs(store: Store, keys: Iterable[str]) -> set[str]:
    """Those of `keys` that need not run again."""
    query = f"""
        SELECT job FROM derived.standing
        WHERE outcome != 'untested' AND NOT is_outdated AND job IN {STRINGS}
    """
    wanted = set(keys)
    with store.reading() as connection:
        found = connection.execute(query, [json.dumps(list(wanted))]).fetchall()
    # The caller's own strings, so that none is held twice.
    return wanted - (wanted - {key for (key,) in found})


def stored_builds(store: Store) -> list[Build]:
    """The build that each label last meant; by compiler, oldest first."""
    query = f"""
        SELECT {", ".join(field.name for field in fields(Build))} FROM raw.builds
        WHERE kind != 'control'
        QUALIFY row_number() OVER (PARTITION BY label ORDER BY used_at DESC) = 1
    """
    with store.reading() as connection:
        return sorted((Build(**row) for row in rows_of(connection, query)), key=_position)


def _position(build: Build) -> tuple[Any, ...]:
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
        self.spec, self.held = spec, held
        self.remedy = f"Make them with: zoowatch run MODEL --build {spec}"

    def __str__(self) -> str:
        others = f"\nIt has: {self.held}." if self.held else ""
        return f"The store has no results for {self.spec}. {self.remedy}{others}"


def find_build(store: Store, text: str) -> Build:
    spec = parse_single(text)
    builds = stored_builds(store)
    found = [build for build in builds if spec.names(build.label)]
    found = [build for build in found if build.label == str(spec)] or found
    if len(found) > 1:
        raise UserError(f"{spec} could be {listing([b.label for b in found])}. Write it in full.")
    if found:
        return found[0]
    held = listing([abbreviate(build.label) for build in reversed(builds)], 10)
    raise MissingBuild(str(spec), held)


def results_of(store: Store, builds: Iterable[Build], scope: Scope | None = None) -> list[Result]:
    """Every job that was planned on these builds. One that is still owed is `untested`."""
    query = f"""
        SELECT {RESULT_COLUMNS} FROM planned LEFT JOIN details USING (number)
        ORDER BY planned_at, model, pipeline, target
    """
    return results_about(store, list(builds), scope or Scope(), query)


def results_for(store: Store, jobs: Sequence[Job]) -> list[Result]:
    """The results of planned jobs, in their order."""
    query = f"""
        SELECT {RESULT_COLUMNS}
        FROM (FROM planned WHERE key IN {STRINGS}) LEFT JOIN details USING (number)
    """
    results: list[Result] = []
    for start in range(0, len(jobs), _JOBS_AT_ONCE):
        part = jobs[start : start + _JOBS_AT_ONCE]
        builds = list({job.build.label: job.build for job in part}.values())
        read = results_about(store, builds, Scope(), query, json.dumps([job.key for job in part]))
        found = {(r.job, r.model, r.build, r.pipeline): r for r in read}
        results += (found[j.key, j.model.name, j.build.label, j.pipeline.name] for j in part)
    return results


def last_untested(store: Store, job: str) -> str | None:
    """Why the latest attempt at that job that could not be made could not."""
    query = "SELECT arg_max(message, number) AS why FROM raw.attempts WHERE job = ? AND outcome = ?"
    with store.reading() as connection:
        why: str | None = rows_of(connection, query, job, "untested")[0]["why"]
    return why


def stored_searches(store: Store) -> list[Search]:
    """Those that have findings, the latest first."""
    query = """
        SELECT * EXCLUDE (run) REPLACE (
            epoch_us(started_at) AS started_at, epoch_us(finished_at) AS finished_at
        )
        FROM raw.searches WHERE len(findings) > 0
        ORDER BY started_at DESC
    """
    with store.reading() as connection:
        rows = rows_of(connection, query)
    for row in rows:
        row["steps"] = [SearchStep(**step) for step in row["steps"]]
        row["findings"] = [_finding(stored) for stored in row["findings"]]
    return [Search(**row) for row in rows]


def _finding(row: dict[str, Any]) -> Finding:
    jobs = []
    for job in row["jobs"]:
        jobs.append(SearchedJob(**job | {"failure": FailureKey(**job["failure"])}))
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
        return (self.blame and self.blame.ir) or self.attempt["ir"] or []


def detail_of(store: Store, job: str) -> Detail | None:
    with store.reading() as connection:
        found = rows_of(connection, "FROM raw.verdicts WHERE job = ?", job)
        if not found:
            return None
        query = "SELECT * EXCLUDE (attempt) FROM raw.pass_runs WHERE attempt = ? ORDER BY seq"
        passes = [PassRun(**row) for row in rows_of(connection, query, found[0]["number"])]
        query = """
            SELECT outcome, stage, pass_name AS pass, host, finished_at
            FROM raw.attempts WHERE job = ? ORDER BY number
        """
        blames = [Blame(**row) for row in rows_of(connection, "FROM raw.blames WHERE job = ?", job)]
        return Detail(found[0], passes, rows_of(connection, query, job), next(iter(blames), None))


class Traces(NamedTuple):
    """What a job has left that may point to a commit."""

    diagnostic: str = ""
    pipeline_passes: Sequence[str] = ()
    files_read: Sequence[str] = ()


def traces_of(store: Store, job: str) -> Traces:
    query = """
        SELECT coalesce(diagnostic, ''), coalesce(pipeline_passes, []),
            coalesce(own.files, base.files, [])
        FROM raw.verdicts v LEFT JOIN raw.footprints own ON own.id = v.footprint
        LEFT JOIN raw.footprints base ON base.id = own.base WHERE job = ?
    """
    with store.reading() as connection:
        return Traces(*connection.execute(query, [job]).fetchone() or ())


def user_query(store: Store, text: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The columns and rows of one read-only statement."""
    with store.reading(alone=True) as connection:
        try:
            statements = connection.extract_statements(text)
            reads = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
            if len(statements) != 1 or statements[0].type not in reads:
                raise UserError("`sql` is read-only, and takes one SELECT, DESCRIBE or EXPLAIN.")
            # Through Arrow, as DuckDB itself needs pytz to return a time with a zone.
            reader: Any = connection.sql(text).to_arrow_reader(_ROWS_AT_ONCE)
            batches, rows = [], 0
            for batch in reader:
                batches.append(batch)
                if (rows := rows + batch.num_rows) > limits.SQL_ROWS:
                    raise UserError(
                        f"The answer has over {limits.SQL_ROWS:,} rows. Add a LIMIT or a GROUP BY, "
                        "or take the tables whole with `zoowatch export`."
                    )
        except (duckdb.Error, OSError) as error:  # Arrow hands on a late error as the latter.
            raise UserError(
                f"{error}\nThe views are results, passes, builds, searches, culprits, timings, "
                "rounds and acknowledgements."
            ) from error
    found: list[tuple[Any, ...]] = []
    for batch in batches:
        found += zip(
            *(each.to_pylist(maps_as_pydicts="lossy") for each in batch.columns), strict=True
        )
    return reader.schema.names, found

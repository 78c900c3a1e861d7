"""Queries about times and memory."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from zoowatch.zoo.analysis.latency.slowdowns import standing, turned
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN, Sample, Timing
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import STRINGS, Row, Scope, about_jobs, read_rows
from zoowatch.zoo.store.trends import compile_ms

_PASS_RUNS_AT_ONCE = 100_000


def first_samples(
    store: Store, old: Build, new: Build, scope: Scope | None = None
) -> dict[str, tuple[Sample, Sample]]:
    """Return the samples on `old` and on `new`, by pairing.

    Only the jobs that passed the same stages on both have any. An inherited result has the sample
    of the attempt that really ran, unless that is the other build's too.
    """
    query = f"""
        WITH ran AS (
            SELECT place, pairing, coalesce(origin.number, own.number) AS number
            FROM latest JOIN details own USING (number)
            LEFT JOIN raw.attempts origin ON origin.id = own.inherited_attempt
            WHERE latest.outcome = 'pass'
        )
        SELECT * EXCLUDE (goal) FROM (
            SELECT DISTINCT place, pairing, number, goal, hardware, code, peak_memory,
                {compile_ms("cpu_ms")} AS cpu, {compile_ms("wall_ms")} AS wall,
                list_min(latencies_ms) AS run
            FROM ran JOIN details USING (number) WHERE inherited_from IS NULL
        ) QUALIFY count(DISTINCT number) OVER (PARTITION BY pairing, goal) = 2
        ORDER BY pairing, place
    """
    rows = about_jobs(store, [old, new], scope or Scope(), query)
    pass_times = _pass_times(store, [row["number"] for row in rows])
    sides = defaultdict(list)
    for row in rows:
        sides[row["pairing"]].append(_sample(row, pass_times[row["number"]]))
    samples = {}
    for pairing, (before, after) in sides.items():
        if before.passes and after.passes:
            samples[pairing] = before, after
        else:  # One side was pruned, so the other's passes would all seem new.
            samples[pairing] = replace(before, passes={}), replace(after, passes={})
    return samples


def incomparable_samples(store: Store, old: Build, new: Build) -> set[str]:
    """Return the pairings that pass on `old` and `new`, with samples that cannot be compared.

    The two are from different hardware, or one has lost its pass runs to `prune`.
    """
    query = """
        SELECT pairing FROM latest JOIN details USING (number)
        WHERE outcome = 'pass' AND inherited_from IS NULL
        GROUP BY pairing
        HAVING count(DISTINCT place) = 2 AND (
            count(DISTINCT hardware) > 1 OR bool_or(hardware IS NULL OR pruned IS TRUE)
        )
    """
    return {row["pairing"] for row in about_jobs(store, [old, new], Scope(), query)}


def _pass_times(store: Store, attempts: Sequence[int]) -> dict[int, dict[str, float]]:
    """Return each pass's self time in each of `attempts`, by its name without the namespace."""
    query = f"""
        SELECT attempt, name, self_cpu_ms FROM raw.pass_runs
        WHERE attempt IN (SELECT unnest('{list(attempts)}'::BIGINT[]))
            AND stage != 'run' AND self_cpu_ms IS NOT NULL
    """
    times: dict[int, dict[str, float]] = {attempt: {} for attempt in attempts}
    with store.reading() as connection:
        # These are millions of rows. To group them in DuckDB takes four times the memory.
        reader: Any = connection.sql(query).to_arrow_reader(_PASS_RUNS_AT_ONCE)
        for batch in reader:
            encoded = batch["name"].dictionary_encode()
            names = [short_name(name) or "" for name in encoded.dictionary.to_pylist()]
            columns = batch["attempt"], encoded.indices, batch["self_cpu_ms"]
            for attempt, index, ms in zip(*(column.to_pylist() for column in columns), strict=True):
                passes, name = times[attempt], names[index]
                passes[name] = passes.get(name, 0.0) + ms
    return times


def _sample(row: Row, passes: dict[str, float]) -> Sample:
    values = {COMPILE: row["cpu"], RUN: row["run"], MEMORY: (row["peak_memory"] or 0) / 2**20}
    known = {kind: value for kind, value in values.items() if value}
    return Sample(known, passes, row["hardware"], row["code"], row["wall"] or 0.0)


def timings_among(store: Store, builds: Sequence[Build], confirmed: bool = False) -> list[Timing]:
    """Return the timings that stand between any two of `builds`.

    Each is turned so that its `old` comes first in `builds`. With `confirmed`, only the pairs of
    builds are read that have a confirmed change.
    """
    query = f"""
        SELECT * EXCLUDE (run, arrival) REPLACE (epoch_us(measured_at) AS measured_at)
        FROM raw.timings
        WHERE old_id IN {STRINGS} AND new_id IN {STRINGS}
    """
    if confirmed:  # A pair's other timings are read too, as they could overrule it.
        query += """QUALIFY bool_or(status IN ('slower', 'faster')) OVER (
            PARTITION BY least(old_id, new_id), greatest(old_id, new_id)
        )"""
    places = {build.id: place for place, build in enumerate(builds)}
    ids = json.dumps(list(places))
    rows = read_rows(store, f"{query} ORDER BY arrival", ids, ids)
    timings = []
    for row in rows:
        timing = Timing(**row)
        is_in_order = places[timing.old_id] < places[timing.new_id]
        timings.append(timing if is_in_order else turned(timing))
    return standing(timings)


def series(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """Return a row for each job and hardware, with its `places` and each kind's values there."""
    query = f"""
        SELECT model, pipeline, target, list(place ORDER BY place) AS places,
            list({compile_ms("cpu_ms")} ORDER BY place) AS "{COMPILE}",
            list(list_median(latencies_ms) ORDER BY place) AS "{RUN}",
            list(peak_memory / 1048576 ORDER BY place) AS "{MEMORY}"
        FROM latest JOIN details USING (number) WHERE outcome = 'pass' AND inherited_from IS NULL
        GROUP BY model, pipeline, target, pairing, hardware, goal ORDER BY model, pipeline, target
    """
    return about_jobs(store, builds, scope, query)

"""Queries about times and memory."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from zoowatch.zoo.analysis.latency.slowdowns import standing, turned
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.timings import COMPILE, MEMORY, RUN, Sample, Timing
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.rows import STRINGS, Row, Scope, about_jobs, rows_of
from zoowatch.zoo.store.trends import compile_ms


def first_samples(
    store: Store, old: Build, new: Build, scope: Scope | None = None
) -> dict[str, tuple[Sample, Sample]]:
    """By pairing, of the jobs that ran and passed the same stages on both."""
    query = f"""
        WITH timed AS MATERIALIZED (
            SELECT * EXCLUDE (goal) FROM (
                SELECT DISTINCT place, pairing, number, goal, hardware, code, peak_memory,
                    {compile_ms("cpu_ms")} AS cpu, {compile_ms("wall_ms")} AS wall,
                    list_min(latencies_ms) AS run
                FROM latest JOIN details USING (number)
                WHERE outcome = 'pass' AND inherited_from IS NULL
            ) QUALIFY count(*) OVER (PARTITION BY pairing, goal) = 2
        ), times AS (
            SELECT attempt AS number, string_split(name, '.')[-1] AS name, sum(self_cpu_ms) AS ms
            FROM raw.pass_runs SEMI JOIN timed ON attempt = number
            WHERE stage != 'run' AND self_cpu_ms IS NOT NULL GROUP BY ALL
        )
        SELECT * FROM timed LEFT JOIN (
            SELECT number, list(name) AS names, list(ms) AS times FROM times GROUP BY number
        ) USING (number) ORDER BY pairing, place
    """
    sides = defaultdict(list)
    for row in about_jobs(store, [old, new], scope or Scope(), query):
        values = {COMPILE: row["cpu"], RUN: row["run"], MEMORY: (row["peak_memory"] or 0) / 2**20}
        passes = dict(zip(row["names"] or (), row["times"] or (), strict=True))
        known = {kind: value for kind, value in values.items() if value}
        sides[row["pairing"]].append(
            Sample(known, passes, row["hardware"], row["code"], row["wall"] or 0.0)
        )
    for pair in sides.values():
        if not all(each.passes for each in pair):  # Else pruned passes would all seem new.
            pair[:] = [replace(each, passes={}) for each in pair]
    return {pairing: (before, after) for pairing, (before, after) in sides.items()}


def timings_among(store: Store, builds: Sequence[Build], confirmed: bool = False) -> list[Timing]:
    """Each is turned so that its `old` comes first in `builds`."""
    query = f"""
        SELECT * EXCLUDE (run) REPLACE (epoch_us(measured_at) AS measured_at) FROM raw.timings
        WHERE old_id IN {STRINGS} AND new_id IN {STRINGS}
    """
    if confirmed:  # With all that could overrule one.
        query += """QUALIFY bool_or(status IN ('slower', 'faster')) OVER (
            PARTITION BY least(old_id, new_id), greatest(old_id, new_id)
        )"""
    places = {build.id: place for place, build in enumerate(builds)}
    with store.reading() as connection:
        rows = rows_of(connection, query, *[json.dumps(list(places))] * 2)
    found = (Timing(**row) for row in rows)
    return standing([t if places[t.old_id] < places[t.new_id] else turned(t) for t in found])


def series(store: Store, builds: Sequence[Build], scope: Scope) -> list[Row]:
    """For each job and kind of hardware: `places`, and each kind's values there."""
    query = f"""
        SELECT model, pipeline, target, list(place ORDER BY place) AS places,
            list({compile_ms("cpu_ms")} ORDER BY place) AS "{COMPILE}",
            list(list_median(latencies_ms) ORDER BY place) AS "{RUN}",
            list(peak_memory / 1048576 ORDER BY place) AS "{MEMORY}"
        FROM latest JOIN details USING (number) WHERE outcome = 'pass' AND inherited_from IS NULL
        GROUP BY model, pipeline, target, pairing, hardware, goal ORDER BY model, pipeline, target
    """
    return about_jobs(store, builds, scope, query)

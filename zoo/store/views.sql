-- Made anew after every migration. A change here needs one too, even an empty one.

-- What the attempts of each job add up to, and the number of the one that stands for it.
CREATE OR REPLACE MACRO raw.standing_of(source) AS TABLE
WITH tally AS (
    SELECT
        job,
        count(*) FILTER (inherited_from IS NULL) AS attempts,
        count(*) FILTER (counts) AS tested,
        count(*) FILTER (counts AND outcome = 'pass') AS passed,
        list_sort(list(DISTINCT outcome) FILTER (counts)) AS outcomes,
        coalesce(
            max(number) FILTER (counts AND outcome = 'mismatch'),
            max(number) FILTER (counts AND outcome = 'crash'),
            max(number) FILTER (counts AND outcome != 'pass'),
            max(number) FILTER (counts),
            max(number) FILTER (inherited_from IS NOT NULL),
            max(number)
        ) AS number
    FROM (
        SELECT *, outcome != 'untested' AND inherited_from IS NULL AND NOT (
            outdated IS TRUE
            AND bool_or(outcome != 'untested' AND outdated IS NOT TRUE) OVER (PARTITION BY job)
        ) AS counts
        FROM query_table(source)
    )
    GROUP BY job
), ruled AS (
    SELECT *, CASE
        WHEN len(outcomes) > 1 THEN 'flaky'
        WHEN tested = 1 AND outcomes[1] IN ('crash', 'timeout', 'oom') THEN 'untested'
    END AS overruled
    FROM tally
)
SELECT
    job, number, r.attempts, tested, passed,
    -- Where attempts disagree: their failures, with that of the one that stands for the job first.
    CASE WHEN overruled = 'flaky' THEN list_prepend(
        a.outcome, [o FOR o IN outcomes IF o NOT IN ('pass', a.outcome)]
    ) END AS failed_as,
    coalesce(overruled, a.outcome) AS outcome,
    CASE overruled
        WHEN 'flaky' THEN concat(
            'Attempts disagree (', array_to_string(outcomes, ', '), '). ', a.message
        )
        WHEN 'untested' THEN concat('One ', a.outcome, ', not confirmed. ', a.message)
        ELSE a.message
    END AS message,
    CASE WHEN overruled = 'flaky' THEN a.message END AS attempt_message,
    overruled IS NULL AND a.outdated IS TRUE AS is_outdated
FROM ruled r JOIN query_table(source) a USING (job, number)
ORDER BY number;

-- Kept, as every query needs it. Whoever adds attempts calls `restate` in ingest.py.
CREATE SCHEMA IF NOT EXISTS derived;
CREATE OR REPLACE TABLE derived.standing AS FROM raw.standing_of('raw.attempts');

CREATE OR REPLACE VIEW raw.verdicts AS
SELECT s.*, a.* EXCLUDE (job, number, outcome, message)
FROM derived.standing s
JOIN raw.attempts a USING (number);

CREATE OR REPLACE VIEW results AS
SELECT
    j.model,
    j.build,
    j.pipeline,
    j.target,
    v.outcome,
    v.stage,
    coalesce(v.pass_name, b.pass_name) AS pass,
    v.message,
    j.frontend,
    j.suite,
    j.tags,
    len(v.faults) AS warnings,
    v.composites,
    list_sum([s.cpu_ms FOR s IN v.stages IF s.name IN ('import', 'transform', 'codegen')])
        AS compile_ms,
    list_median(v.latencies_ms) AS run_ms,
    v.latencies_ms,
    v.stages,
    v.peak_memory,
    v.max_error,
    v.goal,
    v.diagnostic,
    v.attempts,
    v.inherited_from,
    v.host,
    v.finished_at,
    j.latest,
    j.key AS job,
    j.build_id,
    v.number AS attempt,
    j.network,
    v.hardware,
    v.conversion,
    v.layers,
    coalesce(v.pruned, false) AS pruned,
    v.frozen,
    v.printed,
    v.drift,
    v.score,
    v.fallbacks
FROM (
    SELECT *, row_number() OVER (
        PARTITION BY model, build, pipeline, target ORDER BY arrival DESC, key
    ) = 1 AS latest
    FROM raw.jobs
) j
JOIN raw.verdicts v ON v.job = j.key
LEFT JOIN raw.blames b ON b.job = j.key AND v.outcome = 'mismatch';

CREATE OR REPLACE VIEW passes AS
SELECT r.model, r.build, r.pipeline, r.target,
    p.* EXCLUDE (attempt, changed), r.latest, r.job, r.attempt, p.changed
FROM results r
JOIN raw.pass_runs p USING (attempt);

CREATE OR REPLACE VIEW builds AS
SELECT
    label AS build, compiler, kind, version, date, python, platform, packages, commit, parents,
    depth, subject, author, pr, link, problem, log, id AS build_id
FROM raw.builds;

CREATE OR REPLACE VIEW searches AS
SELECT id AS search, good, bad, fix, started_at, finished_at, native_builds, native_seconds, steps
FROM raw.searches;

CREATE OR REPLACE VIEW culprits AS
SELECT * EXCLUDE (jobs) RENAME (pass_name AS pass)
FROM (SELECT id AS search, fix, finished_at, unnest(findings, max_depth := 2) FROM raw.searches);

CREATE OR REPLACE VIEW timings AS
SELECT
    old, new, kind, j.model, j.pipeline, j.target, pass_name AS pass, status, ratio, low, high,
    detectable, rounds, old_value, new_value, passes, host, measured_at
FROM raw.timings
LEFT JOIN (SELECT DISTINCT pairing, model, pipeline, target FROM raw.jobs) j ON pairing = subject;

CREATE OR REPLACE VIEW rounds AS
SELECT follows, head, base, state, started_at, finished_at, verdict FROM raw.rounds;

CREATE OR REPLACE VIEW acknowledgements AS
SELECT
    'ack:' || id AS id, regression, title, reason, owner, until::DATE AS until, link, accepted,
    list_sort(list_distinct([job.model FOR job IN jobs])) AS models, made_at, withdrawn_at
FROM raw.acknowledgements;

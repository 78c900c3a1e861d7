-- Made anew after every migration. A change here needs one too, even an empty one.

-- What the attempts of each job add up to, and the number of the one that stands for them. It lists
-- the jobs that have an attempt numbered above `since`.
--
-- A new limit gives a job a new key. That takes over the earlier attempts of its series, unless the
-- limits may explain how they differ from its own.
--
-- A job's attempts are one stretch, unless the machine changes under it. A new stretch begins with
-- a command, or with a build made again, if none of the next 20 attempts ends like any of the 20
-- before. So a job that was ever seen to go both ways stays flaky, whatever streak follows. Until
-- the new stretch has all 20 it is turning, and has no verdict.
CREATE OR REPLACE MACRO raw.stretches_of(since) AS TABLE
WITH own AS MATERIALIZED (
    SELECT job, number, outcome, outcome != 'untested' AND inherited_from IS NULL AS has_run
    FROM raw.attempts WHERE job IN (SELECT job FROM raw.attempts WHERE number > since)
), taken_over AS (
    SELECT DISTINCT ran.job, number
    FROM (
        SELECT job, max(number) AS last, list(outcome) AS outcomes FROM own WHERE has_run GROUP BY job
    ) ran
    JOIN raw.jobs j ON j.key = ran.job
    JOIN raw.jobs other ON other.series = j.series AND other.key != j.key
    JOIN raw.attempts a ON a.job = other.key
    WHERE number < last AND inherited_from IS NULL AND outcome NOT IN ('untested', 'timeout', 'oom')
        AND NOT (list_contains(outcomes, 'timeout') AND j.timeout < other.timeout)
        AND NOT (list_contains(outcomes, 'oom') AND j.memory < other.memory)
), marked AS MATERIALIZED (
    SELECT
        taken.job, number, run, rebuilt, outcome, inherited_from,
        outcome != 'untested' AND inherited_from IS NULL AND NOT (
            outdated IS TRUE
            AND bool_or(outcome != 'untested' AND outdated IS NOT TRUE) OVER (PARTITION BY taken.job)
        ) AS counts,
        -- Where a job is when it dies is chance.
        CASE WHEN outcome IN ('crash', 'timeout', 'oom') THEN hash(outcome) ELSE hash(
            outcome, stage, pass_name, goal, composites, fallbacks, coalesce(drift > 1, false),
            [fault.pass_name FOR fault IN faults], unknown_types
        ) END AS state
    FROM (SELECT job, number FROM own UNION ALL FROM taken_over) taken
    JOIN raw.attempts USING (number)
), turns AS (
    SELECT job, list(number) AS turns FROM (
        SELECT job, number FROM marked
        WHERE counts AND job IN (
            SELECT job FROM marked WHERE counts GROUP BY job HAVING min(state) != max(state)
        )
        WINDOW series AS (PARTITION BY job ORDER BY number)
        QUALIFY (run, rebuilt) IS DISTINCT FROM lag((run, rebuilt)) OVER series AND NOT list_has_any(
            list(state) OVER (series ROWS BETWEEN 20 PRECEDING AND 1 PRECEDING),
            list(state) OVER (series ROWS BETWEEN CURRENT ROW AND 19 FOLLOWING)
        )
    )
    GROUP BY job
), tally AS (
    SELECT
        job,
        coalesce(len([turn FOR turn IN turns IF turn <= marked.number]), 0) AS stretch,
        coalesce(any_value(len(turns)), 0) AS last_stretch,
        count(*) FILTER (inherited_from IS NULL) AS attempts,
        count(*) FILTER (counts) AS tested,
        count(*) FILTER (counts AND outcome = 'pass') AS passed,
        list_sort(list(DISTINCT outcome) FILTER (counts)) AS outcomes,
        list(DISTINCT state) FILTER (counts OR inherited_from IS NOT NULL) AS states,
        min((number, run)) FILTER (counts) AS first_counted,
        max((number, run)) FILTER (counts) AS last_counted,
        coalesce(
            max(number) FILTER (counts AND outcome = 'mismatch'),
            max(number) FILTER (counts AND outcome = 'crash'),
            max(number) FILTER (counts AND outcome != 'pass'),
            max(number) FILTER (counts),
            max(number) FILTER (inherited_from IS NOT NULL),
            max(number)
        ) AS number
    FROM marked LEFT JOIN turns USING (job)
    GROUP BY job, stretch
), ruled AS (
    SELECT *, stretch > 0 AND tested < 20 AS is_turning, CASE
        WHEN is_turning THEN 'untested'
        WHEN len(outcomes) > 1 THEN 'flaky'
        WHEN tested = 1 AND outcomes[1] IN ('crash', 'timeout', 'oom') THEN 'untested'
    END AS overruled
    FROM tally
)
SELECT
    r.job, number, r.attempts, tested, passed,
    -- Where attempts disagree: their failures, with that of the one that stands for the job first.
    CASE WHEN overruled = 'flaky' THEN list_prepend(
        a.outcome, [o FOR o IN outcomes IF o NOT IN ('pass', a.outcome)]
    ) END AS failed_as,
    coalesce(overruled, a.outcome) AS outcome,
    CASE
        WHEN is_turning THEN concat(
            'It ends in another way than before (', a.outcome, '), in too few attempts to tell a ',
            'change of machine from chance. The next run decides. ', a.message
        )
        WHEN overruled = 'flaky' THEN concat(
            'Attempts disagree (', array_to_string(outcomes, ', '), '). ', a.message
        )
        WHEN overruled = 'untested' THEN concat('One ', a.outcome, ', not confirmed. ', a.message)
        ELSE a.message
    END AS message,
    CASE WHEN overruled = 'flaky' THEN a.message END AS attempt_message,
    overruled IS NULL AND a.outdated IS TRUE AS is_outdated,
    stretch < last_stretch AS is_replaced,
    is_turning,
    states,
    coalesce(first_counted[1], number) AS first_attempt,
    coalesce(first_counted[2], a.run) AS first_run,
    coalesce(last_counted[1], number) AS last_attempt,
    coalesce(last_counted[2], a.run) AS last_run,
    0 AS changes_since
FROM ruled r JOIN raw.attempts a USING (number)
ORDER BY number;

-- Kept, as every query needs it. Whoever adds attempts calls `restate` in ingest.py.
CREATE SCHEMA IF NOT EXISTS derived;
CREATE OR REPLACE TABLE derived.stretches AS FROM raw.stretches_of(-1);
CREATE OR REPLACE VIEW derived.standing AS FROM derived.stretches WHERE NOT is_replaced;

-- Each time that one stretch of a job replaced another. The machine changed after the attempt
-- `last_before`, and before `first_after`.
CREATE OR REPLACE VIEW derived.machine_changes AS
SELECT DISTINCT coalesce(identity, pairing) AS identity, changes.* FROM (
    SELECT
        job,
        lag(last_attempt) OVER series AS last_before,
        lag(last_run) OVER series AS old_run,
        lag(states) OVER series AS old_states,
        first_attempt AS first_after,
        first_run AS new_run,
        states AS new_states,
        list_has_any(states, lag(states, 2) OVER series) AS undoes_the_last
    FROM derived.stretches
    WHERE outcome != 'untested' AND job IN (SELECT job FROM derived.stretches WHERE is_replaced)
    WINDOW series AS (PARTITION BY job ORDER BY number)
    QUALIFY last_before IS NOT NULL
) changes JOIN raw.jobs ON key = job;

-- A change that one build shows makes the job's earlier results stale on all builds. This counts
-- the changes that came after each stretch. One that another build had shown first counts once.
CREATE OR REPLACE VIEW derived.stale_stretches AS
WITH first_seen AS (
    FROM derived.machine_changes later ANTI JOIN derived.machine_changes sooner
    ON sooner.identity = later.identity AND sooner.new_run IS DISTINCT FROM later.old_run
        AND later.last_before < sooner.first_after AND sooner.first_after < later.first_after
)
SELECT s.job, s.number, count(DISTINCT first_after) AS changes
FROM first_seen c
JOIN raw.jobs j ON coalesce(j.identity, j.pairing) = c.identity
JOIN derived.stretches s ON s.job = j.key
WHERE s.last_attempt < c.first_after AND s.last_run IS DISTINCT FROM c.new_run
    AND s.outcome != 'untested'
GROUP BY s.job, s.number;

UPDATE derived.stretches s SET changes_since = changes
FROM derived.stale_stretches stale WHERE (s.job, s.number) = (stale.job, stale.number);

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
    v.fallbacks,
    v.unknown_types,
    v.tokens,
    CASE
        WHEN v.cause = 'gpu-code-not-compiled' THEN false
        WHEN list_has_any(v.checkers, ['nvrtc', 'ptxas', 'spirv-val', 'clang']) THEN true
    END AS gpu_code_compiled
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

-- A failure's key has typed fields: see zoo/records/failure_keys.py.
CREATE TEMPORARY MACRO key_of(kind, stage, subject, count) AS {
    'kind': kind::VARCHAR, 'stage': stage::VARCHAR, 'subject': subject::VARCHAR,
    'count': count::INTEGER
};
CREATE TEMPORARY MACRO is_counted(kind) AS kind IN ('composites', 'fallbacks');
CREATE TEMPORARY MACRO is_timed(kind) AS kind IN ('compile-time', 'run-time', 'memory');
CREATE TEMPORARY MACRO without_namespace(name) AS string_split(name, '.')[-1];

-- Format 4 wrote a key as "KIND STAGE PASS", with the last two optional, or as "KIND NAME COUNT".
CREATE TEMPORARY MACRO key_from_words(words) AS CASE
    WHEN is_counted(words[1])
        THEN key_of(words[1], NULL, array_to_string(words[2:-2], ' '), try_cast(words[-1] AS INTEGER))
    WHEN words[1] != 'type-check' AND NOT is_timed(words[1])
        AND words[2] IN ('validate', 'import', 'transform', 'codegen', 'run', 'compare')
        THEN key_of(words[1], words[2], nullif(array_to_string(words[3:], ' '), ''), NULL)
    ELSE key_of(words[1], NULL, nullif(array_to_string(words[2:], ' '), ''), NULL)
END;

-- Format 3 stored no identity. Take it from the same job where a later format has planned that.
UPDATE raw.jobs SET identity = planned.identity
FROM (SELECT DISTINCT pairing, identity FROM raw.jobs WHERE identity != pairing) planned
WHERE jobs.identity IS NULL AND jobs.pairing = planned.pairing;

CREATE TEMPORARY TABLE old_jobs AS
SELECT key, model, pipeline, target, build, coalesce(identity, pairing) AS identity FROM raw.jobs;


CREATE OR REPLACE TABLE raw.reported AS
SELECT * REPLACE (key_from_words(string_split(failure, ' ')) AS failure), changed_at AS made_at
FROM raw.reported;
ALTER TABLE raw.reported ALTER id SET NOT NULL;


CREATE OR REPLACE TABLE raw.acknowledgements AS
SELECT * REPLACE ([
    {
        'model': job.model, 'pipeline': job.pipeline, 'target': job.target, 'build': job.build,
        'old_job': job.old_job, 'new_job': job.new_job,
        'failure': key_from_words(string_split(job.failure, ' ')),
        'high': job.high, 'outliers': job.outliers
    } FOR job IN jobs
] AS jobs)
FROM raw.acknowledgements;
ALTER TABLE raw.acknowledgements ALTER id SET NOT NULL;


-- A finding named models and pipelines, and now names the failures that it is about. Those are of
-- the jobs that ran on both of its builds, and differ between them. A slowdown was timed with one
-- job for all, so its jobs are those that ran on both ends of the search.
CREATE TEMPORARY TABLE old_findings AS
SELECT
    id AS search, good, bad, fix, started_at,
    generate_subscripts(findings, 1) AS position, unnest(findings) AS finding
FROM raw.searches;

CREATE TEMPORARY TABLE searched_jobs AS
WITH states AS (
    SELECT job AS key, list_sort(list(DISTINCT hash(
        outcome, stage, pass_name, goal, composites, fallbacks, drift > 1, len(faults)
    ))) AS state
    FROM raw.attempts WHERE outcome != 'untested' GROUP BY job
), tested AS (
    FROM old_jobs JOIN states USING (key)
), keyed AS (
    SELECT *,
        if(is_timed(finding.kind), good, finding.last_before) AS one_build,
        if(is_timed(finding.kind), bad, finding.first_after) AS other_build,
        unnest(CASE
            WHEN is_timed(finding.kind) THEN [key_of(finding.kind, NULL, NULL, NULL)]
            WHEN is_counted(finding.kind) THEN [key_of(
                finding.kind, NULL,
                regexp_extract(finding.message, '(?:the pattern|eager for) (.*) went from', 1), NULL
            )]
            -- Its pass is part of the key only if that was tried on its own, which is not recorded.
            WHEN finding.kind = 'mismatch' THEN list_distinct([
                key_of(finding.kind, finding.stage, NULL, NULL),
                key_of(finding.kind, finding.stage, finding.pass_name, NULL)
            ])
            ELSE [key_of(finding.kind, finding.stage, without_namespace(finding.pass_name), NULL)]
        END) AS failure
    FROM old_findings
), named AS (
    SELECT *, unnest(finding.models) AS model FROM keyed
)
SELECT DISTINCT
    search, position, fix, started_at, finding.first_after,
    one.model, one.pipeline, one.target, one.identity, failure
FROM named
JOIN tested one ON one.model = named.model AND one.build = one_build
JOIN tested other ON other.identity = one.identity AND other.build = other_build
WHERE list_contains(finding.pipelines, one.pipeline) AND (
    one.state != other.state OR is_timed(finding.kind) OR finding.status = 'flaky'
);

CREATE OR REPLACE TABLE raw.searches AS
WITH jobs_by_finding AS (
    SELECT search, position, list({
        'model': model, 'pipeline': pipeline, 'target': target, 'identity': identity,
        'failure': failure
    }) AS jobs
    FROM searched_jobs GROUP BY search, position
), findings_by_search AS (
    SELECT search AS id,
        list(struct_insert(finding, jobs := coalesce(jobs, [])) ORDER BY position) AS findings
    FROM old_findings LEFT JOIN jobs_by_finding USING (search, position) GROUP BY search
)
SELECT s.* EXCLUDE (findings), coalesce(f.findings, []) AS findings
FROM raw.searches s LEFT JOIN findings_by_search f USING (id);
ALTER TABLE raw.searches ALTER id SET NOT NULL;


-- A job can have a bundle for each of its failures. A title starts with the failure's kind.
CREATE OR REPLACE TABLE raw.bundles AS
SELECT
    concat(job, '-', split_part(title, ' ', 1)) AS id,
    NULL::VARCHAR AS regression, -- that `watch` made it for; its folder has that name
    split_part(title, ' ', 1) AS kind,
    job, title, packed, made_at
FROM raw.bundles;
ALTER TABLE raw.bundles ALTER id SET NOT NULL;


-- The rest is for the rounds of format 3. They kept no list of their jobs, so those of their heads
-- stand for it.
CREATE TEMPORARY TABLE head_zoos AS
SELECT build AS head, md5(build) AS id, list(DISTINCT {
    'model': model, 'pipeline': pipeline, 'target': target, 'doubt': NULL::VARCHAR
}) AS jobs
FROM old_jobs WHERE build IN (SELECT head FROM raw.rounds WHERE state IS NOT NULL AND zoo IS NULL)
GROUP BY build;
INSERT INTO raw.zoos SELECT id, jobs FROM head_zoos;
UPDATE raw.rounds SET zoo = head_zoos.id
FROM head_zoos WHERE rounds.head = head_zoos.head AND state IS NOT NULL AND zoo IS NULL;

-- Nor did they record what they reported. But they bisected all that they saw, and its fix, and
-- they told their webhooks. A failure with no search and no notice is one that they missed.
CREATE TEMPORARY TABLE old_rounds AS
FROM raw.rounds r
WHERE state IS NOT NULL AND NOT EXISTS (
    FROM raw.rounds later WHERE later.follows IS NOT DISTINCT FROM r.follows AND verdict IS NOT NULL
);

CREATE TEMPORARY TABLE old_failures AS
SELECT DISTINCT model, pipeline, target, identity, build, number, outcome,
    key_of(outcome, stage, if(outcome = 'mismatch', NULL, without_namespace(pass_name)), NULL)
    AS failure
FROM old_jobs JOIN raw.attempts ON job = key
WHERE outcome != 'untested' AND EXISTS (FROM old_rounds)
QUALIFY row_number() OVER (PARTITION BY key, model, build, pipeline ORDER BY number DESC) = 1;

-- Each failure that a round saw, as it last began. Those that began together share a `cause`.
CREATE TEMPORARY TABLE seen AS
WITH sightings AS (
    SELECT model, pipeline, target, identity, failure, first_after AS build, started_at AS seen_at,
        concat(search, position) AS cause, true AS is_searched
    FROM searched_jobs WHERE NOT fix
    UNION ALL
    SELECT alike.model, alike.pipeline, alike.target, alike.identity, alike.failure, alike.build,
        sent_at, n.id, false
    FROM raw.format_3_notices n
    JOIN old_failures named USING (model, build)
    JOIN old_failures alike ON alike.build = n.build AND alike.failure = named.failure
    WHERE event = 'regression' AND named.outcome != 'pass' AND NOT EXISTS (
        FROM searched_jobs s
        WHERE NOT s.fix AND s.identity = alike.identity AND s.failure = alike.failure
            AND s.started_at < sent_at
    )
)
SELECT s.*, r.follows, r.id AS opened_in
FROM sightings s JOIN old_rounds r
    ON split_part(r.head, '@', 1) = split_part(s.build, '@', 1) AND r.finished_at > seen_at
QUALIFY row_number() OVER (
    PARTITION BY follows, identity, model, failure ORDER BY seen_at DESC, r.finished_at
) = 1;

-- A notice names one model of its regression. It may be older than the search that placed that.
CREATE TEMPORARY TABLE seen_notices AS
SELECT DISTINCT cause, n.id, n.webhook, n.sent_at
FROM seen JOIN raw.format_3_notices n ON n.model = seen.model AND event = 'regression'
WHERE n.id = cause OR (is_searched AND sent_at > seen_at) OR (
    EXISTS (
        FROM old_failures f
        WHERE f.identity = seen.identity AND f.build = n.build AND f.failure = seen.failure
    ) AND NOT EXISTS (
        FROM raw.format_3_notices fixed
        WHERE fixed.event = 'fix' AND fixed.signature = n.signature AND fixed.model = n.model
            AND fixed.sent_at > n.sent_at
    )
);

-- A regression keeps the id of the call that told of it, where just one call can have done so.
CREATE TEMPORARY TABLE call_ids AS
SELECT min(cause) AS cause, id FROM seen_notices GROUP BY id HAVING count(DISTINCT cause) = 1;

CREATE TEMPORARY TABLE adopted AS
SELECT seen.*,
    coalesce(
        (SELECT min(id) FROM call_ids WHERE call_ids.cause = seen.cause),
        md5(concat(seen.follows, seen.cause))
    ) AS regression,
    EXISTS (
        FROM searched_jobs s
        WHERE s.fix AND s.identity = seen.identity AND s.failure = seen.failure
            AND s.started_at > seen.seen_at
    ) OR EXISTS (
        FROM old_failures f JOIN old_rounds r ON r.head = f.build
        WHERE f.identity = seen.identity AND f.outcome = 'pass' AND r.started_at > seen.seen_at
            AND r.follows IS NOT DISTINCT FROM seen.follows
            AND seen.failure.stage IS NOT NULL AND seen.failure.kind != 'flaky'
    ) AS has_ended
FROM seen;

-- One that has ended needs no record. The records of counts have the count on that build.
INSERT INTO raw.reported BY NAME
SELECT
    md5(concat(regression, identity, model, failure)) AS id, regression, follows, identity, model,
    pipeline, target, build, opened_in, seen_at AS made_at, seen_at AS changed_at,
    CASE WHEN failure.kind = 'composites' THEN key_of(failure.kind, NULL, failure.subject, (
        SELECT coalesce(any_value(composites[failure.subject]), 0)
        FROM old_jobs j JOIN raw.attempts ON job = key
        WHERE j.identity = adopted.identity AND j.build = adopted.build
    )) ELSE failure END AS failure
FROM adopted
WHERE NOT has_ended AND NOT EXISTS (
    FROM raw.reported r WHERE r.follows IS NOT DISTINCT FROM adopted.follows
);

INSERT INTO raw.deliveries (announcement, recipient, state, changed_at)
SELECT regression, 'webhook:' || webhook, 'confirmed', max(sent_at)
FROM adopted JOIN seen_notices USING (cause)
WHERE (regression, 'webhook:' || webhook) NOT IN (SELECT (announcement, recipient) FROM raw.deliveries)
GROUP BY regression, webhook;

DROP TABLE raw.format_3_notices;
DROP TABLE temp.adopted;
DROP TABLE temp.call_ids;
DROP TABLE temp.seen_notices;
DROP TABLE temp.seen;
DROP TABLE temp.old_failures;
DROP TABLE temp.old_rounds;
DROP TABLE temp.head_zoos;
DROP TABLE temp.searched_jobs;
DROP TABLE temp.old_findings;
DROP TABLE temp.old_jobs;
DROP MACRO temp.key_from_words;
DROP MACRO temp.without_namespace;
DROP MACRO temp.is_timed;
DROP MACRO temp.is_counted;
DROP MACRO temp.key_of;

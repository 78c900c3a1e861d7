-- Like `pairing`, but without the limits. The two are equal for a job with the default limits.
ALTER TABLE raw.jobs ADD COLUMN identity VARCHAR;
ALTER TABLE raw.jobs ADD COLUMN timeout DOUBLE;
ALTER TABLE raw.jobs ADD COLUMN memory BIGINT;
ALTER TABLE raw.jobs ADD COLUMN path VARCHAR; -- of its model

ALTER TABLE raw.attempts ADD COLUMN frozen BOOLEAN; -- dynamic dimensions were given fixed sizes
ALTER TABLE raw.attempts ADD COLUMN unreadable BOOLEAN; -- of an invalid model
-- Of a failure: how often each pass had ended before it, by the name without its namespace.
ALTER TABLE raw.attempts ADD COLUMN passes_before MAP(VARCHAR, INTEGER);

UPDATE raw.attempts SET passes_before = counted.passes FROM (
    WITH failures AS (
        SELECT number, min(seq) FILTER (
            name = pass_name AND (wall_ms IS NULL OR verdict = 'failed')
        ) AS failing
        FROM raw.attempts JOIN raw.pass_runs ON attempt = number
        WHERE outcome != 'pass' GROUP BY number
    ), ended AS (
        SELECT number, string_split(name, '.')[-1] AS name, count(*) AS runs
        FROM failures JOIN raw.pass_runs ON attempt = number
        WHERE wall_ms IS NOT NULL AND (failing IS NULL OR seq < failing) GROUP BY ALL
    )
    SELECT number, map(list(name), list(runs)) AS passes FROM ended GROUP BY number
) counted WHERE attempts.number = counted.number;

-- The models and pipelines that have been taken out of the zoo.
CREATE TABLE raw.removals (
    kind VARCHAR NOT NULL, -- 'model' or 'pipeline'
    name VARCHAR NOT NULL,
    removed BOOLEAN, -- false once it is back
    noted_at TIMESTAMP
);

-- The jobs that a round was to run. Most rounds share one such list.
CREATE TABLE raw.zoos (
    id VARCHAR NOT NULL,
    jobs STRUCT(model VARCHAR, pipeline VARCHAR, target VARCHAR, doubt VARCHAR)[]
);
ALTER TABLE raw.rounds ADD COLUMN zoo VARCHAR;
ALTER TABLE raw.rounds ADD COLUMN verdict VARCHAR; -- NULL until its report is out

-- What `watch` has reported: a row for each job of each regression.
CREATE TABLE raw.reported (
    id VARCHAR NOT NULL,
    regression VARCHAR NOT NULL,
    follows VARCHAR,
    identity VARCHAR,
    model VARCHAR,
    pipeline VARCHAR,
    target VARCHAR,
    failure VARCHAR, -- its kind, stage and pass; not its message, so that signatures can improve
    build VARCHAR, -- one that has it
    opened_in VARCHAR, -- the round that reported it; NULL until one has ended
    closed_in VARCHAR, -- the round that reported its end
    changed_at TIMESTAMP
);

-- What the webhooks are to be told. raw.notices has what each of them has been told.
CREATE TABLE raw.announcements (
    id VARCHAR NOT NULL,
    regression VARCHAR,
    follows VARCHAR,
    event VARCHAR,
    head VARCHAR,
    content VARCHAR, -- JSON
    made_at TIMESTAMP
);

ALTER TABLE raw.models ADD COLUMN size BIGINT; -- in bytes, with its inputs
ALTER TABLE raw.pass_runs ADD COLUMN changed BOOLEAN; -- whether its output differs from its input
-- After partitioning: how many calls of each operator are inside composites, and outside them.
ALTER TABLE raw.attempts ADD COLUMN offloaded MAP(VARCHAR, INTEGER);
ALTER TABLE raw.attempts ADD COLUMN left_behind MAP(VARCHAR, INTEGER);
-- What the compiler left uncompiled, and how often: graph breaks, and calls of each operator.
ALTER TABLE raw.attempts ADD COLUMN fallbacks MAP(VARCHAR, INTEGER);
ALTER TABLE raw.attempts ADD COLUMN printed VARCHAR; -- by a script; only its end
-- How far its outputs are from the expected ones, in units of what rounding explains.
ALTER TABLE raw.attempts ADD COLUMN drift DOUBLE;
ALTER TABLE raw.attempts ADD COLUMN score DOUBLE; -- by its model's metric
ALTER TABLE raw.attempts ADD COLUMN outputs STRUCT(
    name VARCHAR, digest VARCHAR, whole BOOLEAN, sample DOUBLE[], error DOUBLE, tolerance DOUBLE
)[];

-- A footprint that knows a job's functions has those of its own, and the rest in the row `base`.
ALTER TABLE raw.footprints ADD COLUMN base VARCHAR;
ALTER TABLE raw.footprints ADD COLUMN functions INTEGER[]; -- hashes of their files and names
ALTER TABLE raw.footprints ADD COLUMN whole_files VARCHAR[]; -- of which any part may have mattered

-- What `zoowatch ack` records. One that is withdrawn or replaced keeps its row.
CREATE TABLE raw.acknowledgements (
    id VARCHAR NOT NULL,
    regression VARCHAR,
    title VARCHAR,
    reason VARCHAR,
    owner VARCHAR,
    until VARCHAR, -- a day, as 2027-01-31
    link VARCHAR,
    accepted BOOLEAN,
    jobs STRUCT(
        model VARCHAR, pipeline VARCHAR, target VARCHAR, build VARCHAR, old_job VARCHAR,
        new_job VARCHAR, failure VARCHAR, high DOUBLE, outliers INTEGER
    )[],
    made_at TIMESTAMP,
    withdrawn_at TIMESTAMP,
    changed_at TIMESTAMP
);

-- What `watch` has told culprits' pull requests: a row for each regression.
CREATE TABLE raw.comments (
    id VARCHAR NOT NULL,
    follows VARCHAR,
    repository VARCHAR,
    pr BIGINT,
    failure VARCHAR,
    records VARCHAR[], -- ids in raw.reported
    build VARCHAR, -- the culprit
    state VARCHAR, -- 'sending', 'told' or 'fixed'
    changed_at TIMESTAMP
);

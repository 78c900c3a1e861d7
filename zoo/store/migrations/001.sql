CREATE SCHEMA raw;

CREATE TABLE raw.runs (
    id VARCHAR NOT NULL,
    command VARCHAR,
    host VARCHAR,
    started_at TIMESTAMP,
    finished_at TIMESTAMP -- NULL while it runs, and for one that was stopped
);

-- One row for each label of a build.
CREATE TABLE raw.builds (
    id VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    compiler VARCHAR,
    kind VARCHAR,
    version VARCHAR,
    date VARCHAR,
    python VARCHAR,
    platform VARCHAR,
    packages MAP(VARCHAR, VARCHAR),
    commit VARCHAR,
    parents VARCHAR[],
    depth BIGINT,
    subject VARCHAR,
    author VARCHAR,
    pr BIGINT,
    link VARCHAR,
    shares VARCHAR,
    problem VARCHAR,
    log VARCHAR,
    used_at TIMESTAMP
);

CREATE TABLE raw.models (
    id VARCHAR NOT NULL,
    reference VARCHAR,
    operators VARCHAR[],
    dtypes VARCHAR[]
);

-- One row for each naming of a job: a renamed model has a new row, and the same attempts.
CREATE TABLE raw.jobs (
    key VARCHAR NOT NULL,
    pairing VARCHAR NOT NULL,
    shares VARCHAR,
    model VARCHAR NOT NULL,
    origin VARCHAR,
    model_id VARCHAR NOT NULL,
    frontend VARCHAR,
    suite VARCHAR,
    tags VARCHAR[],
    build VARCHAR NOT NULL,
    build_id VARCHAR NOT NULL,
    pipeline VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    run VARCHAR,
    planned_at TIMESTAMP
);

-- Only ever appended to.
CREATE TABLE raw.attempts (
    number BIGINT NOT NULL, -- in the order of arrival
    id VARCHAR NOT NULL,
    job VARCHAR NOT NULL,
    run VARCHAR,
    host VARCHAR,
    finished_at TIMESTAMP,
    outcome VARCHAR NOT NULL,
    stage VARCHAR,
    pass_name VARCHAR,
    message VARCHAR,
    diagnostic VARCHAR,
    log VARCHAR,
    goal VARCHAR,
    stages STRUCT(name VARCHAR, wall_ms DOUBLE, cpu_ms DOUBLE)[],
    faults STRUCT(
        pass_name VARCHAR, stage VARCHAR, checker VARCHAR, diagnostic VARCHAR, usual BOOLEAN
    )[],
    checkers VARCHAR[],
    composites MAP(VARCHAR, INTEGER),
    latencies_ms DOUBLE[],
    max_error DOUBLE,
    peak_memory BIGINT,
    inherited_from VARCHAR
);

-- No key: an index would more than double the file. Attempts are what ingestion deduplicates.
CREATE TABLE raw.pass_runs (
    attempt BIGINT NOT NULL,
    seq INTEGER NOT NULL,
    parent INTEGER,
    depth SMALLINT,
    name VARCHAR,
    stage VARCHAR,
    start_ms DOUBLE,
    wall_ms DOUBLE,
    self_cpu_ms DOUBLE,
    verdict VARCHAR,
    diagnostic VARCHAR,
    fingerprint VARCHAR
);

-- Replaced after each of its steps.
CREATE TABLE raw.searches (
    id VARCHAR NOT NULL,
    run VARCHAR,
    good VARCHAR,
    bad VARCHAR,
    fix BOOLEAN,
    started_at TIMESTAMP,
    finished_at TIMESTAMP,
    native_builds INTEGER,
    native_seconds DOUBLE,
    steps STRUCT(
        build VARCHAR, purpose VARCHAR, built BOOLEAN, good INTEGER, bad INTEGER, masked INTEGER,
        seconds DOUBLE
    )[],
    findings STRUCT(
        status VARCHAR, candidates VARCHAR[], pr BIGINT, link VARCHAR, subject VARCHAR,
        author VARCHAR, last_before VARCHAR, first_after VARCHAR, kind VARCHAR, stage VARCHAR,
        pass_name VARCHAR, message VARCHAR, models VARCHAR[], pipelines VARCHAR[], note VARCHAR
    )[]
);

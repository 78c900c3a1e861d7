ALTER TABLE raw.runs ADD COLUMN planned BIGINT; -- jobs that it has to attempt, so far
ALTER TABLE raw.runs ADD COLUMN known BIGINT; -- jobs that it had no need to
ALTER TABLE raw.runs ADD COLUMN seen_at TIMESTAMP; -- its last sign of life

-- Shared by the models that are one network in several formats.
ALTER TABLE raw.jobs ADD COLUMN network VARCHAR;

ALTER TABLE raw.attempts ADD COLUMN hardware VARCHAR;
ALTER TABLE raw.attempts ADD COLUMN code VARCHAR;
ALTER TABLE raw.attempts ADD COLUMN pipeline_passes VARCHAR[];
ALTER TABLE raw.attempts ADD COLUMN ir
    STRUCT(seq INTEGER, name VARCHAR, side VARCHAR, packed VARCHAR)[];
ALTER TABLE raw.attempts ADD COLUMN conversion VARCHAR;
ALTER TABLE raw.attempts ADD COLUMN layers STRUCT(name VARCHAR, ms DOUBLE)[];

-- The first parents that connect the tested commits, for readers that have no repository.
CREATE TABLE raw.commits (
    id VARCHAR NOT NULL,
    parent VARCHAR
);

-- Two builds, measured in turns on one node. Only ever added to.
CREATE TABLE raw.timings (
    id VARCHAR NOT NULL,
    run VARCHAR,
    old VARCHAR,
    new VARCHAR,
    old_id VARCHAR,
    new_id VARCHAR,
    kind VARCHAR,
    subject VARCHAR,
    pass_name VARCHAR,
    status VARCHAR,
    ratio DOUBLE,
    low DOUBLE,
    high DOUBLE,
    detectable DOUBLE,
    rounds INTEGER,
    old_value DOUBLE,
    new_value DOUBLE,
    passes STRUCT(name VARCHAR, ms DOUBLE)[],
    affected VARCHAR[],
    host VARCHAR,
    measured_at TIMESTAMP
);

CREATE TABLE raw.rounds (
    id VARCHAR NOT NULL,
    run VARCHAR,
    follows VARCHAR,
    head VARCHAR,
    base VARCHAR, -- what it was compared with
    state VARCHAR, -- NULL while it runs, and for one that was stopped
    started_at TIMESTAMP,
    finished_at TIMESTAMP
);

-- What each webhook has been told. A regression goes by its signature and one failing job.
CREATE TABLE raw.notices (
    id VARCHAR NOT NULL,
    webhook VARCHAR NOT NULL,
    event VARCHAR,
    signature VARCHAR,
    model VARCHAR,
    build VARCHAR,
    sent_at TIMESTAMP
);

-- The pass behind a job's wrong answer.
CREATE TABLE raw.blames (
    job VARCHAR NOT NULL,
    pass_name VARCHAR,
    note VARCHAR,
    ir STRUCT(seq INTEGER, name VARCHAR, side VARCHAR, packed VARCHAR)[]
);

CREATE TABLE raw.bundles (
    job VARCHAR NOT NULL,
    title VARCHAR,
    packed VARCHAR, -- a zip file in base64; NULL for one that is too large
    made_at TIMESTAMP
);

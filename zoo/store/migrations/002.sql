ALTER TABLE raw.runs ADD COLUMN planned BIGINT; -- jobs that it has to attempt, so far
ALTER TABLE raw.runs ADD COLUMN known BIGINT; -- jobs that it had no need to
ALTER TABLE raw.runs ADD COLUMN seen_at TIMESTAMP; -- its last sign of life

-- Shared by the models that are one network in several formats.
ALTER TABLE raw.jobs ADD COLUMN network VARCHAR;

ALTER TABLE raw.attempts ADD COLUMN hardware VARCHAR;
ALTER TABLE raw.attempts ADD COLUMN conversion VARCHAR;
ALTER TABLE raw.attempts ADD COLUMN layers STRUCT(name VARCHAR, ms DOUBLE)[];

-- The first parents that connect the tested commits, for readers that have no repository.
CREATE TABLE raw.commits (
    id VARCHAR NOT NULL,
    parent VARCHAR
);

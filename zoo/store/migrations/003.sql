-- The Python files of a commit that a job imported or opened. Most jobs share a few such sets.
CREATE TABLE raw.footprints (
    id VARCHAR NOT NULL,
    files VARCHAR[]
);
ALTER TABLE raw.attempts ADD COLUMN footprint VARCHAR;

-- Whether its pass runs have been removed. The only column that ever changes.
ALTER TABLE raw.attempts ADD COLUMN pruned BOOLEAN;

-- The excuses that a round or a gate has seen lapse. No slow clock revives one.
CREATE TABLE raw.lapses (
    excuse VARCHAR NOT NULL -- `excuse_id` of known.py
);

-- See zoo/records/reported.py.
ALTER TABLE raw.reported ADD COLUMN excused BOOLEAN;
ALTER TABLE raw.reported ADD COLUMN lapse VARCHAR;
ALTER TABLE raw.reported ADD COLUMN ended_excuses VARCHAR[];

-- No round is to fail for an old withdrawal, nor for a lapse after which the job was reported.
CREATE OR REPLACE TABLE raw.reported AS
SELECT r.* REPLACE ((
    SELECT list('ack:' || a.id) FROM raw.acknowledgements a
    WHERE (a.regression = r.regression OR list_contains([job.model FOR job IN a.jobs], r.model))
        AND (withdrawn_at IS NOT NULL OR a.until::DATE <= rounds.started_at)
) AS ended_excuses)
FROM raw.reported r LEFT JOIN raw.rounds ON rounds.id = opened_in;
ALTER TABLE raw.reported ALTER id SET NOT NULL;

-- What one commit changes against another: see zoo/records/patches.py.
CREATE TABLE raw.patches (
    old VARCHAR NOT NULL,
    new VARCHAR NOT NULL,
    lines UINTEGER[],
    authorship VARCHAR
);

-- The job's key without its limits. The attempts of one series add up.
ALTER TABLE raw.jobs ADD COLUMN series VARCHAR;

-- A job with the usual limits has its key for that. Another's is known if it took no code from disk.
UPDATE raw.jobs SET series = CASE
    WHEN (timeout, memory) != (600, 8589934592)
        AND key = left(sha256(format('["{}", "{}"]', pairing, build_id)), 32)
    THEN left(sha256(format('["{}", "{}"]', identity, build_id)), 32)
    ELSE key
END;

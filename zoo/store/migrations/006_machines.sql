-- What a node had installed when it ran an attempt.
CREATE TABLE raw.machines (
    id VARCHAR NOT NULL,
    processor VARCHAR,
    kernel VARCHAR,
    libc VARCHAR,
    gpu_driver VARCHAR,
    c_compiler VARCHAR,
    cxx_compiler VARCHAR,
    packages MAP(VARCHAR, VARCHAR)
);
ALTER TABLE raw.attempts ADD COLUMN machine VARCHAR;

-- Whether its command had made the native build again, in place of an earlier command's.
ALTER TABLE raw.attempts ADD COLUMN rebuilt BOOLEAN;

DROP MACRO IF EXISTS raw.standing_of;
DROP TABLE IF EXISTS derived.standing;

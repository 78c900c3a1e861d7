-- The parts of its tensors' types that a job's IR did not state. NULL where no typed IR was seen.
ALTER TABLE raw.attempts ADD COLUMN unknown_types STRUCT(
    output INTEGER, part VARCHAR, axis INTEGER, operator VARCHAR, type VARCHAR, pass_name VARCHAR,
    stage VARCHAR, regained_in VARCHAR
)[];

-- For a job with no reference: sums over each output, for the next build to match.
ALTER TABLE raw.attempts ADD COLUMN checksums STRUCT(
    type VARCHAR, sums DOUBLE[], allowed DOUBLE[]
)[];

-- For a job with no reference: sums over each output, for the next build to match.
ALTER TABLE raw.attempts ADD COLUMN checksums STRUCT(
    type VARCHAR, sums DOUBLE[], allowed DOUBLE[]
)[];
-- For a wrong answer: its mean error as a share of its values' size, in the worst output.
ALTER TABLE raw.attempts ADD COLUMN relative_error DOUBLE;

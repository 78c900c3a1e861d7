-- For a language model: at how many places it chose the reference's next token.
ALTER TABLE raw.attempts ADD COLUMN tokens STRUCT(
    phase VARCHAR, same INTEGER, near_ties INTEGER, other INTEGER
);

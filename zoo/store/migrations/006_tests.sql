-- For a pytest test: the last version of its file that was seen to have it.
ALTER TABLE raw.jobs ADD COLUMN listed_from VARCHAR;

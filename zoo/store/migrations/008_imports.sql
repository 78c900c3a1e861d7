-- Results are reused by what a frontend made of the model, and not by the files that a job read.
DROP TABLE raw.footprints;
ALTER TABLE raw.attempts DROP COLUMN footprint;
ALTER TABLE raw.attempts ADD COLUMN imported VARCHAR; -- a hash of the imported IR
ALTER TABLE raw.attempts ADD COLUMN inherited_attempt VARCHAR; -- the id of the one that really ran
-- Equal where all is equal but the frontends.
ALTER TABLE raw.builds ADD COLUMN backend VARCHAR;
ALTER TABLE raw.jobs ADD COLUMN backend VARCHAR;
ALTER TABLE raw.builds ADD COLUMN frontends MAP(VARCHAR, VARCHAR); -- a hash for each format
ALTER TABLE raw.jobs ADD COLUMN code_path VARCHAR; -- a hash of `backend` and of its own frontend

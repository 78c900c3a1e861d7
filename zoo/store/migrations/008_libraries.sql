-- For a commit that runs on a release's libraries: that release, and the commit's own native code.
ALTER TABLE raw.builds ADD COLUMN libraries VARCHAR;
ALTER TABLE raw.builds ADD COLUMN native MAP(VARCHAR, VARCHAR); -- a hash of each folder

-- Rows are ordered by their arrival, and no longer by a time: see zoo/store/arrivals.py.

-- These times served only to order rows.
ALTER TABLE raw.builds ALTER used_at TYPE BIGINT USING epoch_us(used_at);
ALTER TABLE raw.builds RENAME used_at TO arrival;
ALTER TABLE raw.jobs ALTER planned_at TYPE BIGINT USING epoch_us(planned_at);
ALTER TABLE raw.jobs RENAME planned_at TO arrival;
ALTER TABLE raw.removals ALTER noted_at TYPE BIGINT USING epoch_us(noted_at);
ALTER TABLE raw.removals RENAME noted_at TO arrival;
ALTER TABLE raw.reported ALTER changed_at TYPE BIGINT USING epoch_us(changed_at);
ALTER TABLE raw.reported RENAME changed_at TO arrival;
ALTER TABLE raw.announcements ALTER made_at TYPE BIGINT USING epoch_us(made_at);
ALTER TABLE raw.announcements RENAME made_at TO arrival;
ALTER TABLE raw.deliveries ALTER changed_at TYPE BIGINT USING epoch_us(changed_at);
ALTER TABLE raw.deliveries RENAME changed_at TO arrival;
ALTER TABLE raw.acknowledgements ALTER changed_at TYPE BIGINT USING epoch_us(changed_at);
ALTER TABLE raw.acknowledgements RENAME changed_at TO arrival;
ALTER TABLE raw.reported ALTER made_at TYPE BIGINT USING epoch_us(made_at);
ALTER TABLE raw.reported RENAME made_at TO number;

-- These are still shown. A row that has finished comes just after its unfinished self.
ALTER TABLE raw.runs ADD COLUMN arrival BIGINT;
ALTER TABLE raw.runs ALTER arrival TYPE BIGINT
USING epoch_us(started_at) + (finished_at IS NOT NULL)::INTEGER;
ALTER TABLE raw.searches ADD COLUMN arrival BIGINT;
ALTER TABLE raw.searches ALTER arrival TYPE BIGINT
USING epoch_us(started_at) + (finished_at IS NOT NULL)::INTEGER;
ALTER TABLE raw.rounds ADD COLUMN arrival BIGINT;
ALTER TABLE raw.rounds ALTER arrival TYPE BIGINT
USING epoch_us(started_at) + (finished_at IS NOT NULL)::INTEGER;
ALTER TABLE raw.timings ADD COLUMN arrival BIGINT;
ALTER TABLE raw.timings ALTER arrival TYPE BIGINT USING epoch_us(measured_at);
ALTER TABLE raw.bundles ADD COLUMN arrival BIGINT;
ALTER TABLE raw.bundles ALTER arrival TYPE BIGINT USING epoch_us(made_at);

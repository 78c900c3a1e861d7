-- The outbox is raw.announcements, with a row here for each recipient that one was sent to.
CREATE TABLE raw.deliveries (
    announcement VARCHAR NOT NULL,
    recipient VARCHAR NOT NULL, -- 'webhook:NAME', or 'github:OWNER/NAME' in lower case
    state VARCHAR, -- 'unconfirmed', 'confirmed' or 'failed'
    pr BIGINT, -- of a comment
    marker_key VARCHAR, -- what a comment's marker is made from
    changed_at TIMESTAMP
);

INSERT INTO raw.deliveries (announcement, recipient, state, changed_at)
SELECT id, 'webhook:' || webhook, 'confirmed', sent_at FROM raw.notices;

-- A row of raw.comments stands for a regression's comment, and once 'fixed' for its fix's too.
-- Where one regression has several rows, the oldest that still waits for its fix is kept.
INSERT INTO raw.deliveries
WITH told AS (
    SELECT regression, 'github:' || lower(repository) AS recipient, c.state, pr, c.failure,
        c.changed_at
    FROM raw.comments c JOIN raw.reported r ON list_contains(c.records, r.id)
    QUALIFY row_number() OVER (
        PARTITION BY regression, lower(repository) ORDER BY c.state = 'fixed', c.changed_at, c.id
    ) = 1
)
SELECT regression, recipient, CASE state WHEN 'sending' THEN 'unconfirmed' ELSE 'confirmed' END,
    pr, failure, changed_at
FROM told
UNION ALL
-- The first column is `fix_id` of outbox.py.
SELECT left(sha256('["fix", "' || regression || '"]'), 32), recipient, 'confirmed',
    pr, failure, changed_at
FROM told WHERE state = 'fixed';

-- Format 3 knew a regression by its signature and one failing job, and not by an id.
CREATE TABLE raw.format_3_notices AS FROM raw.notices WHERE signature != '';

DROP TABLE raw.notices;
DROP TABLE raw.comments;

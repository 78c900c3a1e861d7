-- What verdicts and signatures read of an attempt. runners/probe/facts.py lists the values.
ALTER TABLE raw.attempts ADD COLUMN wrong VARCHAR; -- values, shape or dtype
ALTER TABLE raw.attempts ADD COLUMN at_fault VARCHAR; -- kernel or optimizer
ALTER TABLE raw.attempts ADD COLUMN right_without VARCHAR; -- the pass without which it does not fail
ALTER TABLE raw.attempts ADD COLUMN converting VARCHAR; -- the operator on which a frontend failed
ALTER TABLE raw.attempts ADD COLUMN compared VARCHAR; -- how deeply its outputs were compared
ALTER TABLE raw.attempts ADD COLUMN cause VARCHAR; -- of a failure that is not the compiler's message
ALTER TABLE raw.attempts ADD COLUMN signal VARCHAR; -- that it died of, as the system names it
-- Whether its job is to be tried once more. Only migrations set it.
ALTER TABLE raw.attempts ADD COLUMN outdated BOOLEAN;

-- Format 3, whose attempts have no `unreadable`, called wrong outputs from ill-formed IR ill-typed.
UPDATE raw.attempts SET
    outcome = 'mismatch',
    stage = 'compare',
    message = concat('wrong values, from IR that is ill-formed: ', message)
WHERE unreadable IS NULL AND outcome = 'ill-typed' AND stages[-1].name = 'compare';

-- There, a file that is no model at all shows only by having no stage after `validate`.
UPDATE raw.attempts SET unreadable = true
WHERE unreadable IS NULL AND outcome = 'invalid' AND len(stages) = 1;

-- And its reference gave up on these models too soon.
UPDATE raw.attempts SET outdated = true
WHERE outcome IN ('invalid', 'skipped')
    AND regexp_matches(message, '^(onnx''s checker rejects|The reference runs on none)');

-- Up to format 4, the facts were in the sentences below. A shared export drops their full stops.
UPDATE raw.attempts SET
    wrong = regexp_extract(message, '^wrong (values|shape|dtype)', 1),
    at_fault = nullif(regexp_extract(message, '(?m)^An? (kernel|optimizer) is at fault', 1), ''),
    right_without = nullif(
        regexp_extract(message, '(?m)^The outputs are right without (.*?)\.?$', 1), ''
    )
WHERE outcome = 'mismatch' AND regexp_matches(message, '^wrong (values|shape|dtype)');

UPDATE raw.attempts
SET right_without = regexp_extract(message, '\nThe error goes away without (.*)\.$', 1)
WHERE outcome NOT IN ('mismatch', 'invalid')
    AND regexp_matches(message, '\nThe error goes away without (.*)\.$');

UPDATE raw.attempts
SET converting = regexp_extract(message, '(?m)^The frontend was converting (\S+)\.$', 1)
WHERE regexp_matches(message, '(?m)^The frontend was converting (\S+)\.$');

UPDATE raw.attempts SET compared = CASE
    WHEN regexp_matches(message, '^(Only shapes and dtypes were|No number was) compared')
        THEN 'shapes'
    WHEN starts_with(message, 'Nothing was compared') THEN 'nothing'
    WHEN contains(message, 'Values were compared only with this build''s unoptimised run')
        THEN 'own-run'
    WHEN outcome = 'pass' AND max_error IS NOT NULL THEN 'values'
END
WHERE outcome IN ('pass', 'mismatch');

UPDATE raw.attempts SET cause = CASE
    WHEN starts_with(message, 'NoSuchPass: ') THEN 'no-such-pass'
    WHEN starts_with(message, 'ModuleNotFoundError: ') THEN 'no-such-module'
    WHEN rtrim(message, '.') = 'This build has no such test' THEN 'no-such-test'
    WHEN rtrim(message, '.') = 'This compiler has no such pipeline' THEN 'no-such-pipeline'
    WHEN regexp_full_match(message, 'This compiler takes no (`flags`\.|NAME)') THEN 'takes-no-flags'
    WHEN starts_with(message, 'A pass in the config cannot be called:') THEN 'uncallable-pass'
    WHEN starts_with(message, 'A data set does not fit the model.') THEN 'unfitting-data'
    WHEN regexp_full_match(message, 'Still running at its limit of \S+ s\.?') THEN 'time-limit'
    WHEN regexp_full_match(message, 'Used more than its limit of \S+ MiB\.?') THEN 'memory-limit'
    WHEN regexp_matches(message, '^The process died of .*\)\.?(\n|$)') THEN 'signal'
    WHEN regexp_matches(message, '^The process exited with status \S+(\n|$)') THEN 'exit'
    WHEN message = pass_name || ' failed, and the compiler went on without it.'
        THEN 'silent-pass-failure'
END
WHERE outcome NOT IN ('pass', 'invalid');

UPDATE raw.attempts SET signal = regexp_extract(message, '^The process died of (.*\))', 1)
WHERE cause = 'signal';

DROP MACRO IF EXISTS raw.is_outdated;

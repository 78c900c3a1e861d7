-- An accident in the probe was stored as the compiler's failure. Its job is untested, and runs again.
-- As in runners/probe/job/our_faults.py, the innermost frame outside Python and NumPy decides.
UPDATE raw.attempts SET
    outcome = 'untested',
    message = concat('zoowatch''s probe failed: ', message),
    cause = NULL,
    right_without = NULL,
    converting = NULL
WHERE number IN (
    WITH failures AS (
        SELECT number, message, [
            frame FOR frame IN regexp_extract_all(diagnostic, '(?m)^  File ".*(?:\n    .*)?')
            IF NOT regexp_matches(frame, '<frozen |/numpy/|/lib/python3\.\d+/(\w+/)*\w+\.py"')
        ][-1] AS frame
        FROM raw.attempts
        WHERE outcome IN ('error', 'unsupported') AND regexp_matches(message, concat(
            '^(Assertion|Attribute|FileNotFound|Import|Index|Key|ModuleNotFound|Name|OS|Type|Value)',
            'Error\b'
        ))
    )
    SELECT number FROM failures
    WHERE regexp_matches(frame, '/(runners/probe|zoowatch_probe)/\w+/')
            AND NOT regexp_matches(frame, '\n    raise\b')
        -- A shared export has no traceback.
        OR frame IS NULL AND message = 'ModuleNotFoundError: No module named ml_dtypes'
);

-- `blame` also said this when its trials were lost. Nothing tells which, so it must be asked again.
DELETE FROM raw.blames WHERE starts_with(note, 'The import did it');

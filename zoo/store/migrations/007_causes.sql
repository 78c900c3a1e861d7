-- `blame` named the import when leaving out no pass had helped, which a wrong lowering does too.
DELETE FROM raw.blames WHERE starts_with(note, 'The import did it');

"""From a failure to a bug report: the guilty pass, a small model, and a reproducer."""

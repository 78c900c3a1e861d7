"""One job: a model, a script or a test, from its import to its last run."""

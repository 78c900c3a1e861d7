"""Selects, plans, prepares, executes and records jobs."""

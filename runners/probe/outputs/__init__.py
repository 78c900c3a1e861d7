"""Checks and summarises the outputs of a job."""

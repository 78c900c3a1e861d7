"""Processes on one machine: the probe's supervisor, its events, and files in transit. No Ray."""

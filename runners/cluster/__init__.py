"""Runs jobs on Ray and supervises their probes."""

"""Doing the work: builds, probes, Ray and the command line."""

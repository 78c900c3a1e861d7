"""Caches, locks, hashes, errors, limits and phrases that all the rest uses."""

"""Searches over a compiler's history."""

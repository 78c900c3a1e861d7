"""Measures two builds against each other."""

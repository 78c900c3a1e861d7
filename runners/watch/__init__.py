"""Follows a branch or a package, a round at a time."""

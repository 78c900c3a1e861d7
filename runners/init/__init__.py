"""Looks at a repository, and writes a first config for it. None of its code is run."""

"""The sections and keys of zoowatch.toml. docs/reference.md is made from their docstrings."""

"""The sections and keys of zoowatch.toml. The reference is made from their docstrings."""

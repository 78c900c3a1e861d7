"""Times and memory: what to suspect, how to be sure, and what to call a regression."""

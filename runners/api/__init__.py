"""The work behind each command, and what it exits with. `Session` is the way in."""

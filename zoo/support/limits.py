"""Sizes far above real use. Past them zoowatch refuses at once, rather than run out of memory."""

CONFIG_BYTES = 16 << 20
SOURCE_BYTES = 16 << 20  # of one Python file that we read for its imports
SPEC_CHARACTERS = 1_000
JOBS = 250_000  # of one command
SQL_ROWS = 1_000_000
EVENTS = 500_000  # of one job: two for each pass run
EVENT_BYTES = 512 << 20
LOG_BYTES = 128 << 20  # on disk, of a compiler's or a build's log

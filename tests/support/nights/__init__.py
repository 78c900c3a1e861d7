"""Seeded histories of a made-up compiler, played through the real commands in this process."""

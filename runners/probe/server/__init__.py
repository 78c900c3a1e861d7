"""The probe's process: how it serves requests, and how it ends."""

"""One adapter per compiler."""

"""Each module's `generate(folder)` writes one part of a built-in suite."""

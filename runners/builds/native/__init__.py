"""Native builds: making them, and knowing which commits can share one."""

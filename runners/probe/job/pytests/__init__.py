"""Real pytest, inside a build. Only `plugins` imports it, as a build may lack it."""

"""Comments on pull requests. They are tested against a mock of the API, and not against GitHub."""

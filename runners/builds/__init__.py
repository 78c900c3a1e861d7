"""A release, a commit or an installation becomes a cached environment."""

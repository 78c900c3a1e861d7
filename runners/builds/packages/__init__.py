"""Choosing and installing a build's packages, through uv."""

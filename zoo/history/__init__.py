"""Combines the store's queries with the analysis. Every command and page reads the store here."""

from zoowatch.zoo.history.history import History

__all__ = ["History"]

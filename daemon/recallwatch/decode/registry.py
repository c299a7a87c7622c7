"""Fetching schemas from a registry with Confluent's API."""

from recallwatch.errors import RecallwatchError


class RegistryUnavailable(RecallwatchError):
    """The registry gave no answer to rely on. Nothing was decoded: try the same batch again."""

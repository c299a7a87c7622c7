"""Metrics, and their text formats."""

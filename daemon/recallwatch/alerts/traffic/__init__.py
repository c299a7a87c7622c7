"""Signals that need no label."""

"""Predictions meet their labels, and are counted in tables."""

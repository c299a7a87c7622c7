"""Predictions meet their labels by id, and come out as changes to the counts."""

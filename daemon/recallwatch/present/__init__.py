"""Estimates and verdicts as metrics, pages and reports."""

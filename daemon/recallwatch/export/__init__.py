"""Figures as Prometheus metrics, pages and reports."""

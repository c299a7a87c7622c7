"""Repairs. Each takes some ids out of the tables, restates their records, and counts them again."""

"""Additive tables of outcomes by prediction time. No I/O and no clock."""

"""Paths and JMESPath expressions pick values out of those objects."""

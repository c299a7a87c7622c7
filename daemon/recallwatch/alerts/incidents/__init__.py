"""From the first sign of a drop to its end. docs/incidents.md gives the method."""

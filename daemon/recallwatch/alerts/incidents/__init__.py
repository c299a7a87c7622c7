"""From the first sign of a drop to its end. docs/method/incidents.md gives the method."""

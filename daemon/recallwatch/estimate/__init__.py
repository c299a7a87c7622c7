"""Pure functions from count tables to figures and verdicts. No I/O and no clock."""

"""The wiring of the stages into commands."""

"""How good a classifier is now, from its predictions and their late labels."""

__version__ = "0.1.0"

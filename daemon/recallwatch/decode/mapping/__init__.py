"""The picked values become the fields of predictions and labels."""

"""Messages and rows become columns of predictions and labels."""

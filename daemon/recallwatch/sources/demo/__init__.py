"""A simulated business, for trying the daemon out."""

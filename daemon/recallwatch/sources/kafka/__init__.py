"""Topics, read in whole record batches."""

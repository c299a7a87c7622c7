"""`send`: the rows of a file or a table, given to a running daemon."""

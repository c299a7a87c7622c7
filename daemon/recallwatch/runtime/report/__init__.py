"""`recallwatch report`: figures from files."""

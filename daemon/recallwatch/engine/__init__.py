"""One monitor's join, counts and scores, working together. Every command runs this."""

"""A single daemon, which reads every partition and keeps its state in a folder."""

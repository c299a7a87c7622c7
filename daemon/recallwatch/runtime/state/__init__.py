"""What is saved of a monitor, by a single daemon and by a cluster alike."""

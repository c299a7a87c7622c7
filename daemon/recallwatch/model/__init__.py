"""What the stages hand to each other: times, events, estimates and verdicts."""

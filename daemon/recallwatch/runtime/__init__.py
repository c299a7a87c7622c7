"""The stages at work: the pipeline, the scoring schedule, and what each command does."""

"""`recallwatch check`: whether a configuration reads its topics, and what to try if not."""

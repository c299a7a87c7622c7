"""`recallwatch demo`: a simulated stream, served by the real daemon or written to topics."""

"""Answers to the next questions: which threshold, segment, class and model."""

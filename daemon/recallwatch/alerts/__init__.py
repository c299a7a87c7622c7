"""Judges objectives, label feeds and traffic. State goes in and comes out; nothing here does I/O."""

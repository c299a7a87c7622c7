"""The daemon's port."""

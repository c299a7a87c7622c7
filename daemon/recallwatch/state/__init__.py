"""The checkpoint: what a daemon keeps on disk, and how it comes back."""

"""From cases on disk to a score table."""

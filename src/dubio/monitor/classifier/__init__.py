"""The monitor for a classifier's score table."""

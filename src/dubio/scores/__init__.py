"""From an uncertainty map to a few numbers."""

"""Which cases and structures may be accepted unseen, at a stated risk."""

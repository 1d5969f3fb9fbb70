"""The score table: its columns, its files, and what is read from it."""

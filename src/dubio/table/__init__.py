"""The score table: its columns, its files, and what is read from it.

`assembly` makes it from rows, `files` reads and writes it, and `score_columns` says which columns are scores.
Only `evidence` parses a feature's name, `structures` a structure's columns and `classifier` a classifier's.
A case's row holds all its structures. Objects, which have no fixed number, travel beside it.
"""

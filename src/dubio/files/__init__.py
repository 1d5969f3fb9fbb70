"""Finding, pairing and reading users' files."""

"""A recipe holds every choice about a model and its training. The TOML files here are the built-in ones."""

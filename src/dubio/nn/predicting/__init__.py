"""Applies a trained model to many images, and writes a table or a folder."""

"""The networks that a recipe describes, and the folder that they are saved in."""

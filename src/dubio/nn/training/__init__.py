"""From a recipe and data to a trained and measured model."""

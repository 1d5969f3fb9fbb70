"""Studies: variants of a recipe, trained over seeds and summarised in a table and a plot."""

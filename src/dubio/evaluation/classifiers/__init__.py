"""The evaluation of a classifier, whose risk is a wrong prediction."""

"""From a resolved case to its row of the score table, with one module for each kind of evidence."""

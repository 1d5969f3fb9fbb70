"""Images for classifiers: where they come from, how they are augmented, and how they are shifted."""

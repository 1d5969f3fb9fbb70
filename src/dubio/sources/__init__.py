"""From what a user names to the files of each case. No array is opened here."""

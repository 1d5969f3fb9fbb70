"""From what a user names to the files of each case. No array is opened here.

Start at `search`, which lists a source and asks each module of `tools` whether it wrote it. `organs` and
`class_folders` make one case of a folder, and `pairing` finds masks and images. The result is the `CaseFiles`
of `case_files`. `options` declares the reading options. `classifiers` reads a classifier's outputs instead.
"""

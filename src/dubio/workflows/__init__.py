"""Whole jobs, from sources to an output folder.

Start at `review`. It has `score` make the tables, `monitor` and `findings` judge them, `gallery` picture the
top cases and `review_folder` store it all. `outputs` locks the folder. `reopen` finds a review's cases again,
for `export` and the server, and `changes` checks that they are the same.
"""

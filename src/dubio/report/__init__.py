"""HTML pages, with their charts and thumbnails.

Start at `review` or `evaluation`, which render the pages in templates/. `focus` chooses the slice and box of
a case, `pictures` draws them, and `packing` fits the rows into the page's room.
"""

"""HTML pages, with their charts and thumbnails."""

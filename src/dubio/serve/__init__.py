"""`dubio serve`: a review's page from a server, which draws pictures on demand and keeps the marks.

Start at `app`, which joins the routes behind `guard`. `reviews` holds the folder's latest run, `page` renders
it with the report's own template, and `viewer` cuts the windows that the browser paints.
"""

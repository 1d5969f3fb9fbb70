"""`dubio serve`: a review's page from a server, which draws pictures on demand and keeps the marks."""

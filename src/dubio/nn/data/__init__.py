"""Images and labels: finding and reading them, and making training batches of them."""

"""A classifier's outputs as a SOURCE: finding them in arrays and tables, and settling what they mean."""

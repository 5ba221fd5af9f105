"""The conditions in which a band fails, and the days to come that have them."""

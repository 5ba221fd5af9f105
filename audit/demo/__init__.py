"""A seeded simulation of a utility's year."""

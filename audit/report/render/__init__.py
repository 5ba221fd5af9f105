"""A report's HTML and PDF."""

"""Figures and findings in words, and tables as JSON and CSV."""

"""A report's bundle, JSON files and signature."""

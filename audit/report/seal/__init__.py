"""A report's bundle, manifest and signature."""

"""The Data page: loading a file, the loads so far, and exclusions."""

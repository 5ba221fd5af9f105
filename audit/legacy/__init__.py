"""The array-based core, until its last caller has moved to frames."""

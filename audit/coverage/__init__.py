"""Questions asked of the store or of a DataFrame."""

"""File formats and DataFrames, each read into a header and batches of Arrow columns."""

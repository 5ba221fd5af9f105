"""The rows and figures of a report."""

"""The Overview page: is the data fresh, and what needs attention, worst first."""

"""The facts of a series: its time zone, frequency, horizons and schedule."""

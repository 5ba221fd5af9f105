"""Auditing a source where it lives: its engine computes the roll-ups, and only those are copied."""

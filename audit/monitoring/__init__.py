"""Monitors of each track and pool, and the states that they find."""

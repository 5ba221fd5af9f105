"""The store's tables: rows, loads, roll-ups and events. It has no counting rules."""

"""The schema, loads, roll-ups and events. The only room that speaks SQL to the store."""

"""The Recalibrate page: what to do about a track, and the replay that says so."""

"""The Track page: what is wrong with one track, where, since when, and what to do."""

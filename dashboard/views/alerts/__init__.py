"""The Alerts page: what is open, what came before, what is muted and what was delivered."""

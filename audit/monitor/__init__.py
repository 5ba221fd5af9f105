"""States, alerts, the lifecycle of corrections, and delivery."""

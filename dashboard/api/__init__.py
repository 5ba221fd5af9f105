"""The HTTP API, metrics and health check."""

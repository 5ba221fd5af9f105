"""The settings file, one module per section."""

"""The Compare page: models on the targets that they all forecast."""

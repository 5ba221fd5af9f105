"""The Planner page: how much calibration data a promise needs, and what is normal for a track."""

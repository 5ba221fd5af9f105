"""Files and SQL sources, turned into validated forecasts and actuals."""

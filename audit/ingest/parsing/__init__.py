"""From cells to typed forecasts and actuals."""

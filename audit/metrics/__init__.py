"""Coverage and the other metrics: their definitions, and how rows become figures."""

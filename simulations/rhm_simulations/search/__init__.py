"""Finding thresholds."""

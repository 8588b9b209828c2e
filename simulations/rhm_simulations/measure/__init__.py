"""Measurements on sampled data and on networks."""

"""Grids of runs, and their plans."""

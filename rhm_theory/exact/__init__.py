"""Exact results. No simulator imports this package."""

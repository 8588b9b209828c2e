"""Learners, and one training run."""

"""The training loop, its courses, and the trainers that use torch."""

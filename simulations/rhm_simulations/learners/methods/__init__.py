"""The learners, each with every setting decided."""

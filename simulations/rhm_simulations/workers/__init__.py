"""Doing jobs: here, in local processes, on a GPU or on a cluster."""

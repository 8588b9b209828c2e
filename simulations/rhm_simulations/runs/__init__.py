"""Many runs: the result store, workers, threshold searches and sweeps."""

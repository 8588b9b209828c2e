"""What a grammar says about given strings. `tree` and `spans` hold the two algorithms."""

"""Drawing inputs, or their counts, from a grammar."""

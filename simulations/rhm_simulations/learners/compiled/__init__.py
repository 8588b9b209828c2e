"""The compiled trainer of the feed-forward networks."""

"""One run: its data, its training, its recording and its job."""

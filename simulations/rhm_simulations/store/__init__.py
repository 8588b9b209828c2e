"""The result folder: jobs, their records, and the table of runs."""

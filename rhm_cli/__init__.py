"""The `rhm` command: options and printing only."""

"""Grammars: drawing them, reading them from other layouts, and saving them."""

"""Samplers, measurements, learners and sweeps for the Random Hierarchy Model."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported when it is first used, so that a program
# that needs no torch never waits for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""How this package compiles its loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, cache on disk and release the GIL. NaN keeps its meaning."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz", "reassoc"}}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no writable folder for the cache, as in a read-only container
        return cast(F, numba.njit(function, **options))

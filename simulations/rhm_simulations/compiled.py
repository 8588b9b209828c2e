"""How this package compiles its loops, and keeps them on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "reassoc"},  # NaN keeps its meaning
    "_nrt": False,  # no kernel allocates, and code that counts no references compiles sooner
}


def kernel(function: F) -> F:
    """For a loop that Python calls: compile on first use, cache on disk and release the GIL."""
    compiled = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # no writable folder, as in a read-only container
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def inner(function: F) -> F:
    """For a loop that only kernels call. It is cached with them, and compiles sooner."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache, valid only for today's kernel sources, and never a reason to stop.

    numba itself watches the one file that defines a kernel, and not the files of those it calls.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self.cache_path, self._impl.filename_base, _sources())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all its compiler. Loading needs only its runtime."""
        rtsys.initialize(context)
        with suppress(Exception):  # a missing or damaged file can raise nearly anything
            return self._load_overload(signature, context)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # a full disk or quota
            super().save_overload(*arguments)


class _Entries(IndexDataCacheFile):  # type: ignore[misc]
    """A file for each signature and kind of processor, which says itself what it holds.

    numba numbers its files in an index, which it writes first. After a race or a crash, that index
    leads to the code of another processor, or of older sources.
    """

    def name(self, key: Any) -> str:
        digest = hashlib.sha256(repr((self._version, key)).encode()).hexdigest()
        return f"{Path(self._index_name).stem}.{digest[:16]}.nbc"

    def load(self, key: Any) -> Any:
        holds, data = self._load_data(self.name(key))
        return data if holds == (self._source_stamp, key) else None

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self.name(key), ((self._source_stamp, key), data))


@cache
def _sources() -> str:
    """A hash of every file in this package that uses numba."""
    texts = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    used = (text for text in texts if b"rhm_simulations.compiled" in text or b"numba" in text)
    return hashlib.sha256(b"".join(used)).hexdigest()

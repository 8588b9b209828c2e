"""Tuples of symbols as single sortable keys, without listing all v^s of them."""

import numpy as np

from rhm_theory.support.inputs import Array


def tuple_keys(tuples: Array, v: int) -> Array:
    """One key per tuple along the last axis: its base-v value, or its bytes if that is too big."""
    s = tuples.shape[-1]
    if v**s >= 2**63:
        packed = np.ascontiguousarray(tuples, dtype=np.min_scalar_type(v))
        return packed.view(f"V{s * packed.itemsize}")[..., 0]
    keys = tuples[..., 0].astype(np.int64)
    for slot in range(1, s):
        keys *= v
        keys += tuples[..., slot].astype(np.int64, copy=False)
    return keys


def unpack_tuples(keys: Array, v: int, s: int) -> Array:
    """The base-v digits of each key, most significant first."""
    digits = np.empty((*keys.shape, s), keys.dtype)
    for slot in range(s - 1, -1, -1):
        keys, digits[..., slot] = np.divmod(keys, v)
    return digits


def tuples_of_keys(keys: Array, v: int, s: int) -> Array:
    """The inverse of `tuple_keys`, for a flat array of keys."""
    if keys.dtype.kind == "V":
        return keys.view(np.min_scalar_type(v)).reshape(len(keys), s)
    return unpack_tuples(keys, v, s)


def find_keys(known: Array, wanted: Array) -> Array:
    """The index in `known` of each wanted key, or -1 where it is absent."""
    order = np.argsort(known)
    index = order[np.searchsorted(known[order], wanted).clip(max=len(known) - 1)]
    return np.where(known[index] == wanted, index, -1)


def distinct_tuples(count: int, v: int, s: int, rng: np.random.Generator) -> Array:
    """Draw `count` different tuples uniformly, in random order."""
    if v**s < 2**63:
        return unpack_tuples(rng.choice(v**s, count, replace=False), v, s)
    while True:  # among 2^63 or more tuples a repeat is all but impossible
        tuples = rng.integers(v, size=(count, s))
        if len(np.unique(tuple_keys(tuples, v))) == count:
            return tuples


def runs_of(firsts: Array, counts: Array) -> tuple[Array, Array]:
    """For every k, the indices firsts[k] to firsts[k] + counts[k] − 1; each beside its k."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (firsts - counts.cumsum() + counts)[owners]

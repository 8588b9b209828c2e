"""Any discrete symbols as small integers, and the counts of one position's patches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rhm_theory.support.inputs import Array, InputError, integer_array
from rhm_theory.tuples import tuple_keys

_BLOCK = 2**16
_DENSE = 2**20
_ONE_LENGTH = 'Give one length, or position="summed".'


def as_array(name: str, values: ArrayLike) -> Array:
    """Lists, arrays or tensors of symbols as an array of integers or text, with none missing."""
    try:
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. {_ONE_LENGTH}") from None
    if array.dtype.kind == "O" and pd.isna(array).any():
        row = np.argwhere(pd.isna(array))[0, 0]
        raise InputError(f"Row {row} of {name} has a missing value. Remove the row.")
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    if array.dtype.kind == "f" and array.ndim < 3:
        return integer_array(name, array)
    return array.astype(str) if array.dtype.kind == "S" else array


def token_matrix(tokens: ArrayLike) -> Array:
    """Shape (P, d), from that, from P strings, or from one-hot vectors on either axis."""
    array = as_array("tokens", tokens)
    if array.ndim == 1 and all(isinstance(row, str) for row in array):
        strings = array.astype(str)
        lengths = np.unique(np.strings.str_len(strings))
        if len(lengths) != 1 or not lengths[0]:
            raise InputError(f"The strings have lengths {lengths[:5]}. {_ONE_LENGTH}")
        return strings.astype(f"U{lengths[0]}").view("U1").reshape(len(strings), -1)
    if array.ndim == 3 and array.dtype.kind in "iuf" and array.size:
        hot = array == array.max()
        axes = [axis for axis in (1, 2) if np.all(hot.sum(axis=axis) == 1)]
        if len(axes) == 1:
            return np.asarray(hot.argmax(axis=axes[0]))
    if array.ndim != 2 or not array.size:
        raise InputError(
            f"tokens has shape {array.shape}. Give (rows, positions), a string for each row, "
            "or vectors that are one-hot along exactly one axis."
        )
    return array


def joined_rows(rows: Any) -> tuple[Array, Array]:
    """The symbols of all rows, end to end, and each row's length. Lengths may differ."""
    if getattr(rows, "ndim", 1) > 1 or not np.iterable(rows):
        rows = token_matrix(rows)
        return rows.ravel(), np.full(len(rows), rows.shape[1])
    arrays = [as_array("tokens", list(row) if isinstance(row, str) else row) for row in rows]
    if {array.ndim for array in arrays} != {1} or not any(map(len, arrays)):
        raise InputError("There are no tokens, or no rows of them. Give a sequence for each row.")
    return np.concatenate(arrays), np.array(list(map(len, arrays)))


def coded_columns(tokens: Array) -> tuple[Array, Array]:
    """(codes of shape (d, P), alphabet), made a block of rows at a time to spare memory."""
    small_integers = tokens.dtype.kind in "iu" and int(tokens.max()) - int(tokens.min()) < 2**16
    rows = max(1, (_BLOCK if small_integers else 16 * _BLOCK) // tokens.shape[1])
    blocks = [slice(start, start + rows) for start in range(0, len(tokens), rows)]
    if small_integers:
        lowest = tokens.min()
        alphabet = np.array(range(lowest, int(tokens.max()) + 1))
    else:
        seen = np.concatenate([pd.unique(tokens[block].ravel()) for block in blocks])
        alphabet = np.array(sorted(pd.unique(seen), key=str), object)
    index = pd.Index(alphabet)
    codes = np.empty(tokens.shape[::-1], np.min_scalar_type(len(alphabet) - 1))
    for block in blocks:
        flat = tokens[block].ravel()
        numbers = flat - lowest if small_integers else index.get_indexer(flat)
        codes[:, block] = numbers.astype(codes.dtype).reshape(-1, len(codes)).T
    return codes, alphabet


@dataclass(frozen=True)
class Cells:
    """The (patch, class) pairs that occur at one position. No other is ever listed.

    Attributes
    ----------
    of_row
        Each row's cell.
    patch, label, count
        The number of each cell's patch, its class, and how many rows it has.
    keys
        The `tuple_keys` of each patch.
    """

    of_row: Array
    patch: Array
    label: Array
    count: Array
    keys: Array

    @classmethod
    def of(cls, columns: Array, v: int, labels: Array, n_classes: int) -> "Cells":
        """Count the patches that these columns of codes spell."""
        keys = tuple_keys(columns.T, v)
        if (
            keys.dtype.kind == "i" and v ** len(columns) * n_classes < 2**63
        ):  # one integer holds both
            of_row, cells, count = _numbered(keys * n_classes + labels)
            patch, known, _ = _numbered(cells // n_classes)
        else:
            known, patch_of_row = np.unique(keys, return_inverse=True)
            of_row, cells, count = _numbered(patch_of_row * n_classes + labels)
            patch = cells // n_classes
        return cls(of_row, patch, cells % n_classes, count.astype(float), known)


def _numbered(keys: Array) -> tuple[Array, Array, Array]:
    """(each key's number, the distinct keys, their counts), in linear time."""
    if keys.max() < _DENSE:
        counts = np.bincount(keys)
        present = np.flatnonzero(counts)
        return (np.cumsum(counts > 0) - 1)[keys], present, counts[present]
    numbers, distinct = pd.factorize(keys)
    return numbers, distinct, np.bincount(numbers)

"""A level's rules as matrices, in floats or in fractions."""

import math
import sys
from fractions import Fraction

import numpy as np

from rhm_theory.grammars.rules import Rules
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.support.memory import require_memory


def one(exact: bool) -> Fraction | float:
    return Fraction(1) if exact else 1.0


def table_of(rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """The matrix in which each weight is added to its row and column."""
    cells = rows * shape[1] + columns
    if weights.dtype != object:
        return np.bincount(cells, weights, math.prod(shape)).reshape(shape)
    table = np.full(math.prod(shape), Fraction(0))
    np.add.at(table, cells, weights)
    return table.reshape(shape)


def slot_matrices(rules: Rules, *, exact: bool) -> Array:
    """T[i, a, b]: the probability that parent a has the symbol b in place i.

    In the sparse model a row sums to the probability that the place is not empty.
    """
    places = rules.s * (rules.placement.r if rules.placement else 1)
    require_memory(
        places * max(rules.parents, rules.v) * rules.v * (400 if exact else 48),
        f"The exact theory of one grammar with v = {rules.v:,}",
        "Use the mean over grammars, or lower v.",
    )
    shape, weights = (rules.parents, rules.v), rules.weights(exact)
    matrices = np.array([table_of(rules.parent, x, weights, shape) for x in rules.children.T])
    if rules.placement is None:
        return matrices
    held = np.array([rules.placement.weights(place) for place in range(places)], matrices.dtype)
    return np.tensordot(held, matrices, 1)


def by_patch(by_parent: Array, rules: Rules, exact: bool) -> Array:
    """Share each parent's row among its tuples."""
    n, layouts = by_parent.shape[1], rules.placement.count if rules.placement else 1
    size = len(rules) * layouts * n * (100 if exact else 24)
    require_memory(size, "A table with a row for every patch", "Lower v, m or n_classes.")
    rows: Array = by_parent[rules.parent] * rules.weights(exact)[:, None]
    if not rules.shared:
        return rows
    cells = rules.patch.repeat(n), np.tile(np.arange(n), len(rules))
    return drop_rounding(table_of(*cells, rows.ravel(), (len(rules.patches), n)), by_parent)


def times_overlaps(table: Array, rules: Rules, *, exact: bool) -> Array:
    """table @ G, where G[a, b] = Σ_μ P(μ | a) P(μ | b) is the chance of one and the same patch."""
    weights, layouts = rules.weights(exact), rules.placement.count if rules.placement else 1
    if not rules.shared:
        return np.asarray(table * (np.add.reduceat(weights * weights, rules.first[:-1]) / layouts))
    shape = (rules.parents, len(rules.patches))
    require_memory(math.prod(shape) * (100 if exact else 8), "Every patch's parents", "Lower v.")
    emitted = table_of(rules.parent, rules.patch, weights, shape)
    return drop_rounding(table @ (emitted @ emitted.T), table)


def centred(matrices: Array) -> Array:
    """Subtract the mean row from each matrix.

    That changes no product with a correlation, whose entries sum to zero. It does remove the
    eigenvalue 1, along which rounding errors would outlive a signal that shrinks as λ^L.
    """
    differences = matrices - matrices[..., :1, :]  # exactly zero where the rows are equal
    return np.asarray(differences - differences.sum(-2, keepdims=True) / matrices.shape[-2])


def drop_rounding(after: Array, before: Array) -> Array:
    """Zero each matrix of `after` that is only the rounding error of a product with `before`.

    What is kept fell by less than 10^13, so it cannot skip the subnormal floats, where it is
    refused, on its way to a false zero.
    """
    if after.dtype == object:
        return after
    size = abs(after).max(axis=(-2, -1), keepdims=True)
    kept = size > 1e-13 * abs(before).max(axis=(-2, -1), keepdims=True)
    require_normal(size, kept)
    return after if kept.all() else np.where(kept, after, 0.0)


def require_normal(sizes: Array, nonzero: Array) -> None:
    """Refuse floats that have underflowed, among those whose true value is `nonzero`."""
    if sizes.dtype != object and (nonzero & (sizes < sys.float_info.min)).any():
        raise InputError(
            "The result, below 10^-308, is beyond the range of a float. "
            "Lower L or m, or call the function with exact=True."
        )


def split_scale(table: Array) -> tuple[Array, Fraction]:
    """(table / scale, scale), for a power of 2 that brings the largest float near 1."""
    if table.dtype == object:
        return table, Fraction(1)
    _, exponent = math.frexp(np.abs(table).max())
    return np.ldexp(table, -exponent), Fraction(1 << max(exponent, 0), 1 << max(-exponent, 0))


def squared_norm(table: Array) -> Fraction:
    """Σ table², as a fraction, which does not underflow where the squares of floats would."""
    table, scale = split_scale(table)
    return Fraction((table * table).sum()) * scale * scale

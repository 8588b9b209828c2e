"""The sampler's compiled kernel. Row i depends only on the key and i, never on the thread."""

import numpy as np

from rhm_simulations.compiled import kernel
from rhm_theory.inputs import Array

U = np.uint64
_GOLDEN, _LOW = U(0x9E3779B97F4A7C15), U(0xFFFFFFFF)


@kernel
def _mix(z: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    return z ^ (z >> U(31))


@kernel
def _uniform(state: np.uint64, n: np.uint64, reject: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Lemire's unbiased integer below n < 2^32, where reject = 2^32 mod n."""
    while True:
        state += _GOLDEN
        product = (_mix(state) >> U(32)) * n
        if product & _LOW >= reject:
            return state, product >> U(32)


@kernel
def _weighted(state: np.uint64, cumulative: Array, first: np.uint64, n: np.uint64) -> np.uint64:
    """The first of n cumulative probabilities that exceeds a uniform draw."""
    draw = (_mix(state) >> U(11)) * 2.0**-53
    low, high = U(0), n - U(1)
    while low < high:
        middle = (low + high) >> U(1)
        if draw < cumulative[first + middle]:
            high = middle
        else:
            low = middle + U(1)
    return low


@kernel
def _rewrite(
    tokens: Array,
    row: int,
    node: np.uint64,
    choice: np.uint64,
    rules: Array,
    offset: np.uint64,
    m: np.uint64,
    s: np.uint64,
) -> None:
    rule, child, at = offset + (U(tokens[U(row), node]) * m + choice) * s, node * s, U(row)
    tokens[at, child], tokens[at, child + U(1)] = rules[rule], rules[rule + U(1)]
    if s > U(2):  # the usual pair needs no loop
        for slot in range(U(2), s):
            tokens[at, child + U(slot)] = rules[rule + U(slot)]


@kernel
def expand(
    levels: Array,
    rules: Array,
    cumulative: Array,
    n_classes: np.uint64,
    key: np.uint64,
    first_row: int,
    indices: Array,
    labels: Array,
    tokens: Array,
    hidden: Array,
) -> None:
    """Fill `labels`, `tokens` and, if it has columns, `hidden`.

    A row of `levels` is (m, s, offset in `rules`, 2^32 mod m, whether the rules are weighted,
    offset in `cumulative`). With `indices`, choices are their digits instead of random draws.
    Each level is rewritten in place from the right, so no parent is overwritten before its turn.
    """
    numbered = len(indices) > 0
    reject_class = (_LOW + U(1)) % n_classes
    for row in range(len(labels)):
        state, index = _mix(key + U(first_row + row) * _GOLDEN), U(0)
        if numbered:
            index, label = divmod(U(indices[row]), n_classes)
        else:
            state, label = _uniform(state, n_classes, reject_class)
        labels[row] = tokens[row, 0] = label
        nodes, stored = U(1), U(0)
        for k in range(len(levels)):
            m, s, offset, reject = levels[k, 0], levels[k, 1], levels[k, 2], levels[k, 3]
            weighted = levels[k, 4] > 0
            if k > 0 and hidden.shape[1] > 0:
                for j in range(nodes):
                    hidden[row, stored + U(j)] = tokens[row, j]
                stored += nodes
            last = nodes - U(1)
            if numbered:
                for j in range(nodes):
                    index, choice = divmod(index, m)
                    _rewrite(tokens, row, last - U(j), choice, rules, offset, m, s)
            elif weighted:
                for j in range(nodes):
                    state += _GOLDEN
                    choice = _weighted(state, cumulative, levels[k, 5], m)
                    _rewrite(tokens, row, last - U(j), choice, rules, offset, m, s)
            else:
                for j in range(nodes):
                    state, choice = _uniform(state, m, reject)
                    _rewrite(tokens, row, last - U(j), choice, rules, offset, m, s)
            nodes *= s

"""The RHM's compiled sampler. Row i depends only on the key and i, never on the thread."""

import numpy as np

from rhm_simulations.compiled import inner, kernel
from rhm_simulations.pointers import Pointer, as_words, at
from rhm_theory.support.inputs import Array

U = np.uint64
GOLDEN, _LOW = U(0x9E3779B97F4A7C15), U(0xFFFFFFFF)
_BLOCK_TOKENS = 4096  # a block's buffers stay in the processor's first cache
M, S, FIRST_RULE, REJECT, WEIGHTED, FIRST_WEIGHT = range(6)
"""The columns of `levels`: m, s, the offset in `rules`, 2^32 mod m, whether the rules are weighted,
and the offset in `cumulative`."""
SCRATCH_BYTES = 6
"""What each call of `expand` needs for each token of a block, which is at least one input."""


@inner
def mix(z: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    return z ^ (z >> U(31))


@inner
def _uniform(state: np.uint64, n: np.uint64, reject: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Lemire's unbiased integer below n < 2^32, where reject = 2^32 mod n."""
    while True:
        state += GOLDEN
        product = (mix(state) >> U(32)) * n
        if product & _LOW >= reject:
            return state, product >> U(32)


@inner
def _weighted(state: np.uint64, cumulative: Pointer, n: np.uint64) -> np.uint64:
    """The first of n cumulative probabilities that exceeds a uniform draw."""
    draw = (mix(state) >> U(11)) * 2.0**-53
    low, high = U(0), n - U(1)
    while low < high:
        middle = (low + high) >> U(1)
        if draw < cumulative[middle]:
            high = middle
        else:
            low = middle + U(1)
    return low


@inner
def _choose(
    choices: Pointer, states: Pointer, rows: int, nodes: int, level: Pointer, cumulative: Pointer
) -> None:
    """Pick the rule of each (row, node), from the right, and advance each row's state."""
    m, reject = level[M], level[REJECT]
    for row in range(rows):
        state, out = states[row], at(choices, row * nodes)
        if level[WEIGHTED]:
            for j in range(nodes):
                state += GOLDEN
                out[nodes - 1 - j] = _weighted(state, at(cumulative, level[FIRST_WEIGHT]), m)
        else:
            for j in range(nodes):
                state, out[nodes - 1 - j] = _uniform(state, m, reject)
        states[row] = state


@inner
def _digits(choices: Pointer, numbers: Pointer, rows: int, nodes: int, m: np.uint64) -> None:
    """Take the rule of each (row, node), from the right, off the end of each row's number."""
    for row in range(rows):
        number, out = numbers[row], at(choices, row * nodes)
        for j in range(nodes):
            rest = number // m
            number, out[nodes - 1 - j] = rest, number - rest * m
        numbers[row] = number


@inner
def _rewrite(
    children: Pointer,
    parents: Pointer,
    choices: Pointer,
    count: int,
    table: Pointer,
    level: Pointer,
) -> None:
    m, s = np.int64(level[M]), np.int64(level[S])
    if s == 2:  # the usual pair moves as one word
        pairs, tuples = as_words(children), as_words(table)
        for i in range(count):
            pairs[i] = tuples[parents[i] * m + choices[i]]
        return
    for i in range(count):
        rule = (parents[i] * m + choices[i]) * s
        for slot in range(s):
            children[i * s + slot] = table[rule + slot]


def scratch(d: int) -> tuple[Array, Array, Array, Array]:
    """The last argument of `expand`: a block's states, choices, parents and children."""
    block = max(1, _BLOCK_TOKENS // d)
    choices, parents, children = (np.empty(block * d // 2, x) for x in (np.uint32, *[np.int32] * 2))
    return np.empty(block, np.uint64), choices, parents, children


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
    room: tuple[Array, Array, Array, Array],
) -> None:
    """Fill `labels`, `tokens` and, if it has columns, `hidden`.

    With `indices`, choices are their digits instead of random draws.
    A block of rows goes down a level at a time, which is faster than rewriting each in place.
    """
    d, numbered, width = tokens.shape[1], len(indices) > 0, hidden.shape[1]
    block, reject_class = len(room[0]), (_LOW + U(1)) % n_classes
    states, choices = at(room[0], 0), at(room[1], 0)
    parents, children, start = at(room[2], 0), at(room[3], 0), 0
    while start < len(labels):
        rows = block if start + block < len(labels) else len(labels) - start
        for i in range(rows):
            if numbered:
                number = U(at(indices, start)[i])
                states[i], label = number // n_classes, number % n_classes
            else:
                state = mix(key + U(first_row + start + i) * GOLDEN)
                states[i], label = _uniform(state, n_classes, reject_class)
            at(labels, start)[i] = parents[i] = label
        nodes, stored = int(np.int64(1)), 0  # a bare 1 would have the callees compiled twice
        for k in range(len(levels)):
            level = at(levels, k * levels.shape[1])
            if k > 0 and width > 0:
                for i in range(rows):
                    for j in range(nodes):
                        at(hidden, (start + i) * width + stored)[j] = parents[i * nodes + j]
                stored += nodes
            if numbered:
                _digits(choices, states, rows, nodes, level[M])
            else:
                _choose(choices, states, rows, nodes, level, at(cumulative, 0))
            out = at(tokens, start * d) if k == len(levels) - 1 else children
            _rewrite(out, parents, choices, rows * nodes, at(rules, level[FIRST_RULE]), level)
            parents, children, nodes = children, parents, nodes * int(np.int64(level[S]))
        start += block

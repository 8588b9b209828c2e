"""The compiled sampler of any grammar. Row i depends only on the key and i, never on the thread."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rhm_simulations.compiled import inner, kernel
from rhm_simulations.data.expand import GOLDEN, U, mix
from rhm_simulations.pointers import Pointer, at
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.support.inputs import Array
from rhm_theory.units import span

_LOW = U(0xFFFFFFFF)
FIRST_PARENT, PARENTS, V, S, SPREAD, ANY, WIDTH = range(7)
"""The columns of `Tables.levels`. WIDTH is the most symbols that the level produces."""


class Tables(NamedTuple):
    """All the levels in one numbering. The first has one parent, whose rules are the classes.

    A rule is drawn by Walker's method: a uniform one is kept with the probability `kept` / 2^32,
    and otherwise gives way to its alias. Rows 2k and 2k + 1 of `rules` are rule k and its alias,
    each as its length and then its children. So a draw needs no branch.
    """

    levels: Array
    first: Array
    kept: Array
    rules: Array


@lru_cache(maxsize=8)
def tables_of(grammar: AnyGrammar) -> Tables:
    model, n = grammar.model, grammar.model.n_classes
    longest = max(2, *(x.s for x in grammar._layers))
    levels, laws = [[0, 1, n, 1, 1, 0, 1]], [model.prior]
    tables = [np.column_stack([np.ones(n, int), np.arange(n)])]
    for depth, x in enumerate(grammar._layers):
        spread, anywhere = (x.placement.r, x.placement.kind == "any") if x.placement else (1, 0)
        width = min(model.d, span(model.levels[: depth + 1]))
        levels.append([len(laws), x.parents, x.v, x.s, spread, anywhere, width])
        laws += np.split(x.probability, x.first[1:-1])
        tables.append(np.column_stack([x.lengths, x.children]))
    rules = np.vstack([np.pad(x, ((0, 0), (0, 1 + longest - x.shape[1]))) for x in tables])
    first = np.cumsum([0, *map(len, laws)])
    kept, alias = map(np.concatenate, zip(*map(_walker, laws), strict=True))
    pairs = np.stack([rules, rules[alias + first[:-1].repeat(np.diff(first))]], axis=1)
    sizes, first, kept = (np.array(x, np.int64) for x in (levels, first, np.round(kept * 2**32)))
    return Tables(sizes, first, kept, np.ascontiguousarray(pairs, np.int32))


def _walker(law: Array) -> tuple[Array, Array]:
    kept, alias = (law * len(law)).tolist(), list(range(len(law)))
    small, large = ([k for k, x in enumerate(kept) if (x < 1) == side] for side in (True, False))
    while small and large:
        k = small.pop()
        alias[k] = giver = large[-1]
        kept[giver] -= 1 - kept[k]
        if kept[giver] < 1:
            small.append(large.pop())
    return np.array(kept), np.array(alias)


@inner
def _below(bits: np.uint64, n: int) -> int:
    """Uniform from 0 to n − 1, to one part in 2^32 / n, from the upper half of the bits."""
    return int(np.int64(((bits >> U(32)) * U(n)) >> U(32)))


@inner
def _place(state: np.uint64, rule: Pointer, out: Pointer, level: Pointer) -> np.uint64:
    """Spread one rule's children over a window that is empty so far."""
    s, r, done = level[S], level[SPREAD], 0
    for k in range(s * r if level[ANY] else s):
        state += GOLDEN
        if not level[ANY]:
            out[k * r + _below(mix(state), r)] = rule[k]
        elif _below(mix(state), s * r - k) < s - done:
            out[k] = rule[done]
            done += 1
    return state


@inner
def _level(
    t: Tables, level: Pointer, state: np.uint64, parents: Pointer, nodes: int, out: Pointer
) -> tuple[np.uint64, int]:
    """Rewrite a string, and count the new one. Past its end, a rule's room may be overwritten."""
    first, kept, stride = at(t.first, level[FIRST_PARENT]), at(t.kept, 0), t.rules.shape[2]
    s, window, count = level[S], level[S] * level[SPREAD], 0
    for j in range(level[WIDTH] if window > s else 0):
        out[j] = level[V]
    for j in range(nodes):
        if parents[j] == level[PARENTS]:  # an empty place
            continue
        state += GOLDEN
        bits, start = mix(state), first[parents[j]]
        chosen = start + _below(bits, first[parents[j] + 1] - start)
        rule = at(t.rules, (2 * chosen + (np.int64(bits & _LOW) >= kept[chosen])) * stride)
        if window > s:
            state = _place(state, at(rule, 1), at(out, j * window), level)
            continue
        out[count], out[count + 1], slot = rule[1], rule[2], 2
        while slot < s:
            out[count + slot] = rule[1 + slot]
            slot += 1
        count += rule[0]
    return state, level[WIDTH] if window > s else count


@inner
def _padded(out: Pointer, string: Pointer, length: int, level: Pointer) -> None:
    for j in range(length):
        out[j] = string[j]
    for j in range(length, level[WIDTH]):
        out[j] = level[V]


@kernel
def rewrite(
    t: Tables,
    key: np.uint64,
    first_row: int,
    labels: Array,
    tokens: Array,
    hidden: Array,
    lengths: Array,
    room: Array,
) -> None:
    """Fill `labels`, `tokens`, `lengths` and, if it has columns, `hidden`.

    Each of the two rows of `room` holds a string and one more rule.
    """
    width = hidden.shape[1]
    for row in range(len(labels)):
        state, nodes, stored = mix(key + U(first_row + row) * GOLDEN), int(np.int64(1)), 0
        parents, out = at(room, 0), at(room, room.shape[1])
        parents[0] = 0
        for k in range(len(t.levels)):
            level = at(t.levels, k * t.levels.shape[1])
            state, nodes = _level(t, level, state, parents, nodes, out)
            if k == 0:
                at(labels, row)[0] = out[0]
            elif k == len(t.levels) - 1:
                _padded(at(tokens, row * tokens.shape[1]), out, nodes, level)
            elif width:
                _padded(at(hidden, row * width + stored), out, nodes, level)
                stored += level[WIDTH]
            parents, out = out, parents
        at(lengths, row)[0] = nodes

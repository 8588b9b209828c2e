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

FIRST_PARENT, PARENTS, V, S, SPREAD, ANY, WIDTH, LENGTH = range(8)
"""The columns of `Tables.levels`. WIDTH is the most symbols that the level produces, and LENGTH is
that of all its rules, or 0 if they differ."""


class Tables(NamedTuple):
    """All the levels in one numbering. The first has one parent, whose rules are the classes.

    A rule is drawn by Walker's method: a uniform one is kept with the probability `kept`, and
    otherwise gives way to its `alias`.
    """

    levels: Array
    first: Array
    kept: Array
    alias: Array
    children: Array


@lru_cache(maxsize=8)
def tables_of(grammar: AnyGrammar) -> Tables:
    model, n = grammar.model, grammar.model.n_classes
    longest = max(x.s for x in grammar._layers)
    levels, laws = [[0, 1, n, 1, 1, 0, 1, 1]], [model.prior]
    children = [np.pad(np.arange(n)[:, None], ((0, 0), (0, longest - 1)), constant_values=-1)]
    for depth, x in enumerate(grammar._layers):
        spread, anywhere = (x.placement.r, x.placement.kind == "any") if x.placement else (1, 0)
        width, length = (
            min(model.d, span(model.levels[: depth + 1])),
            x.s * (x.lengths.min() == x.s),
        )
        levels.append([len(laws), x.parents, x.v, x.s, spread, anywhere, width, length])
        laws += np.split(x.probability, x.first[1:-1])
        children.append(np.pad(x.children, ((0, 0), (0, longest - x.s)), constant_values=-1))
    first = np.cumsum([0, *map(len, laws)])
    kept, alias = map(np.concatenate, zip(*map(_walker, laws), strict=True))
    alias += first[:-1].repeat(np.diff(first))
    return Tables(
        np.array(levels, np.int64),
        first,
        kept,
        alias,
        np.ascontiguousarray(np.vstack(children), np.int32),
    )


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
def _below(state: np.uint64, n: int) -> float:
    """Uniform from 0 to n."""
    return float(np.int64(mix(state) >> U(11)) * 2.0**-53 * n)


@inner
def _place(state: np.uint64, rule: Pointer, out: Pointer, level: Pointer) -> np.uint64:
    """Spread one rule's children over a window that is empty so far."""
    s, r, done = level[S], level[SPREAD], 0
    for k in range(s * r if level[ANY] else s):
        state += GOLDEN
        if not level[ANY]:
            out[k * r + int(_below(state, r))] = rule[k]
        elif _below(state, s * r - k) < s - done:
            out[k] = rule[done]
            done += 1
    return state


@kernel
def rewrite(
    t: Tables,
    key: np.uint64,
    first_row: int,
    labels: Array,
    tokens: Array,
    hidden: Array,
    room: Array,
) -> None:
    """Fill `labels`, `tokens` and, if it has columns, `hidden`. `room` holds two strings."""
    first, kept, alias = at(t.first, 0), at(t.kept, 0), at(t.alias, 0)
    longest, d, width = t.children.shape[1], tokens.shape[1], hidden.shape[1]
    for row in range(len(labels)):
        state, nodes, stored = mix(key + U(first_row + row) * GOLDEN), 1, 0
        parents, spare = at(room, 0), at(room, d)
        parents[0] = 0
        for k in range(len(t.levels)):
            level, last = at(t.levels, k * t.levels.shape[1]), k == len(t.levels) - 1
            out, count = at(tokens, row * d) if last else spare, 0
            offset, s, length, empty = level[FIRST_PARENT], level[S], level[LENGTH], level[PARENTS]
            sparse = level[SPREAD] > 1
            for j in range(level[WIDTH] if sparse else 0):
                out[j] = level[V]
            for j in range(nodes):
                if parents[j] == empty:
                    continue
                state += GOLDEN
                start = first[offset + parents[j]]
                draw = _below(state, first[offset + parents[j] + 1] - start)
                chosen = start + int(draw)
                chosen += (draw - int(draw) >= kept[chosen]) * (alias[chosen] - chosen)
                rule = at(t.children, chosen * longest)
                if sparse:
                    state = _place(state, rule, at(out, j * s * level[SPREAD]), level)
                elif length == 2:
                    out[count], out[count + 1] = rule[0], rule[1]
                    count += 2
                else:
                    for slot in range(s):
                        if rule[slot] >= 0:
                            out[count] = rule[slot]
                            count += 1
            nodes = level[WIDTH] if sparse else count
            if k == 0:
                at(labels, row)[0] = out[0]
            elif last:
                for j in range(nodes, d):
                    out[j] = level[V]
            elif width:
                for j in range(level[WIDTH]):
                    at(hidden, row * width + stored)[j] = out[j] if j < nodes else level[V]
                stored += level[WIDTH]
            parents, spare = spare, parents

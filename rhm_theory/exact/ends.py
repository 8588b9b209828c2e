"""Exact laws for grammars whose rules differ in length, so that places count from an end.

A "law of the length" is an array whose entry n is the probability of a yield of n tokens.
"""

import math
from collections.abc import Sequence

import numpy as np

from rhm_theory.exact.transitions import histogram, identity
from rhm_theory.family import Family
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, index_below, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.units import Place, width_of

_MAX_WORK = 3 * 10**10


def length_law(grammar: Grammar, *, exact: bool = False) -> Array:
    """P(a string has n tokens), exactly, for n from 0 to d. Empty places count as tokens."""
    model = any_grammar(grammar).model
    _require_affordable(model, exact)
    if not model.varying:
        return np.repeat(identity(2, exact)[1], [model.d, 1])  # d zeros, and then a one
    lengths = _token_lengths(grammar._layers[-1].v, exact)
    for rules in reversed(grammar._layers):
        _, lengths = _convolve_lengths(rules, lengths)
    return np.asarray(grammar._prior(exact) @ lengths)[: model.d + 1]


def varying_law(model: Sizes) -> float | None:
    """n_c m₃ (2 m₂ / p₂²)^(L−1), the scaling law of the varying family; None for other grammars.

    It is approximate, for p₂² / m₂ ≫ (1 − p₂)² / m₃, and leaves a constant factor open. Each upper
    level multiplies a random child's signal by p₂² / (2 m₂), and the bottom divides it by m₃.
    """
    if not isinstance(model, Family) or model.kind != "varying":
        return None
    per_level = 2 * model["m2"] / model["p2"] ** 2
    return float(model.n_classes * model["m3"] * per_level ** (model.L - 1))


def tables_at(grammar: Grammar, table: Array, place: Place) -> Array:
    """Σ_α table[k, α] P(μ at a position | α), of shape (position, μ, k).

    The positions are that of `place`. If it has none, they are every token's place from the left,
    or the two ends for patches.
    """
    model = grammar.model
    exact = table.dtype == object
    layers = grammar._layers[: model.L - index_below("level", place.level, model.L)]
    position = None
    if place.position is not None:
        position = whole_number("position", place.position, -model.d, model.d - 1)
    width = width_of(place.unit, position, place.window)
    if width is not None:
        sides = (0, -1) if position is None else [position]
        return np.array([table @ _window_law(layers, width, side, exact) for side in sides]).mT
    _require_affordable(model, exact)
    if position is None:
        return _token_laws(layers, table, min(model.d, math.prod(x.s for x in layers))).mT
    if position < 0:
        return _token_laws([rules.mirrored() for rules in layers], table, -position)[-1:].mT
    return _token_laws(layers, table, position + 1)[-1:].mT


def _require_affordable(model: Sizes, exact: bool) -> None:
    work = model.d * max(
        model.d * x.rules + model.n_classes * x.v * x.parents for x in model.levels
    )
    if model.varying and work * (3000 if exact else 1) > _MAX_WORK:
        raise InputError(
            f"Laws over {model.d:,} places take too long for these rules. Lower L"
            + (", or leave exact out." if exact else ".")
        )
    require_memory(400 * model.d, f"A law over {model.d:,} places", "Lower L.")


def _token_lengths(v: int, exact: bool) -> Array:
    """The law of the length of each of v tokens, which is certainly 1."""
    return np.tile(identity(2, exact)[1], (v, 1))


def _convolve_lengths(rules: Rules, child_lengths: Array) -> tuple[list[Array], Array]:
    """Go up one level, from the law of each child's length.

    Returns
    -------
    For each slot, the law of the length to its left in each rule, times the rule's probability;
    and the law of each parent's length.
    """
    nothing = np.zeros_like(child_lengths[:1])  # the length 0, of the −1 that ends a short rule
    nothing[0, 0] = 1
    child_lengths = np.vstack([child_lengths, nothing])
    so_far = rules.weights(nothing.dtype == object)[:, None]
    offsets = []
    for children in rules.children.T:
        offsets.append(so_far)
        added = child_lengths[children]
        longer = np.zeros((len(rules), so_far.shape[1] + added.shape[1] - 1), added.dtype)
        for n in np.flatnonzero(added.any(axis=0)):
            longer[:, n : n + so_far.shape[1]] += so_far * added[:, n, None]
        so_far = longer
    return offsets, np.add.reduceat(so_far, rules.first[:-1])


def _token_laws(layers: Sequence[Rules], table: Array, places: int) -> Array:
    """Σ_α table[k, α] P(token | α) in each of the first places, of shape (place, k, token).

    `starts` is the same sum for the event that a node of one level starts at the place. A child
    starts where its parent does, plus the length of its siblings to the left.
    """
    lengths = _token_lengths(layers[-1].v, table.dtype == object)
    offsets_by_level = []
    for rules in reversed(layers):
        offsets, lengths = _convolve_lengths(rules, lengths[:, : places + 1])
        offsets_by_level.append(offsets)
    starts = np.zeros((places, *table.shape), table.dtype)
    starts[0] = table
    for rules in layers:
        below = np.zeros((places, len(table), rules.v), table.dtype)
        shape = (rules.parents, rules.v)
        for children, offset in zip(rules.children.T, offsets_by_level.pop(), strict=True):
            used = children >= 0
            for n in np.flatnonzero(offset[used, :places].any(axis=0)):
                step = histogram(rules.parent[used], children[used], offset[used, n], shape)
                below[n:] += starts[: places - n] @ step
        starts = below
    return starts


def _window_law(layers: Sequence[Rules], k: int, side: int, exact: bool) -> Array:
    """P(the k tokens at one end | class), for the side 0 or −1. A shorter string has none.

    A window is numbered as its tokens spell in base v. These are kept, by their number of tokens j:

    - whole[j], for j < k: the law of each symbol's yields of exactly j tokens;
    - heads[j]: the law of the first j tokens of each symbol's yields of at least j;
    - begun[j], for j < k: the law of the j tokens that each rule's first children yield.
    """
    v = layers[-1].v
    if side < 0:
        mirrored = _window_law([rules.mirrored() for rules in layers], k, 0, exact)
        return mirrored[:, np.arange(v**k).reshape([v] * k).T.ravel()]  # reverse the digits
    size = max(len(x) * v ** (k - 1) + max(x.parents, x.v) * x.parents * v**k for x in layers)
    require_memory(size * (100 if exact else 16), f"Windows of {k} tokens", "Lower the window.")
    whole = heads = {1: identity(v, exact)}
    for rules in reversed(layers):
        begun = {0: rules.weights(exact)[:, None]}
        parent_whole: dict[int, Array] = {}
        parent_heads = {j: np.zeros((rules.parents, v**j), heads[1].dtype) for j in range(1, k + 1)}
        for slot, children in enumerate(rules.children.T):
            used = children >= 0
            longer: dict[int, Array] = {}
            for j, law in begun.items():
                by_child = np.zeros((rules.parents, rules.v, v**j), law.dtype)
                np.add.at(by_child, (rules.parent[used], children[used]), law[used])
                for more, head in heads.items():
                    if j + more <= k:
                        parent_heads[j + more] += (by_child.mT @ head).reshape(rules.parents, -1)
                for more, tail in whole.items():
                    if j + more < k:
                        joined = (law * used[:, None])[:, :, None] * tail[children, None]
                        longer[j + more] = longer.get(j + more, 0) + joined.reshape(len(rules), -1)
            begun = longer
            for j, law in begun.items():
                finished = law * (rules.lengths == slot + 1)[:, None]
                by_parent = np.add.reduceat(finished, rules.first[:-1])
                parent_whole[j] = parent_whole.get(j, 0) + by_parent
        whole = {j: law for j, law in parent_whole.items() if law.any()}
        heads = parent_heads
    return heads[k]

"""Where rules differ in length: the laws of the length, of each place, and of the two ends."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from rhm_theory.family import Family
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, index_below, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.units import width_of

_MAX_WORK = 3 * 10**10


def length_law(grammar: AnyGrammar, *, exact: bool = False) -> Array:
    """P(a string has n tokens), exactly, for n from 0 to d. Empty places count as tokens."""
    model, prior = any_grammar(grammar).model, grammar._prior(exact)
    _require_prompt(model, exact)
    if not model.varying:
        return np.asarray((np.arange(model.d + 1) == model.d) * (Fraction(1) if exact else 1.0))
    laws = _one_place(grammar._layers[-1].v, exact)
    for rules in reversed(grammar._layers):
        laws = _offsets(rules, laws)[1]
    return np.asarray(prior @ laws)[: model.d + 1]


def varying_law(model: Sizes) -> float | None:
    """(p₂²/2)^(1−L) v m₃ m₂^(L−1), the scaling law of the varying family; None for other grammars.

    It is from Parley, Cagnetta and Wyart (arXiv:2602.06065), quoted second-hand.
    """
    if not isinstance(model, Family) or model.kind != "varying":
        return None
    return float(model["v"] * model["m3"] * (2 * model["m2"] / model["p2"] ** 2) ** (model.L - 1))


def carried(
    grammar: AnyGrammar, table: Array, unit: str, position: int, level: int, window: int | None
) -> Array:
    """Σ_α' table[α, α'] P(μ at `position` | α'), with a row for each μ and a column for each α."""
    layers = grammar._layers[: grammar.model.L - index_below("level", level, grammar.model.L)]
    position = whole_number("position", position, -grammar.model.d, grammar.model.d - 1)
    width = width_of(unit, position, window)
    layers = tuple(rules.mirrored() for rules in layers) if position < 0 else layers
    if width is None:
        _require_prompt(grammar.model, table.dtype == object)
        laws = _by_place(layers, table, max(position + 1, -position))
        return np.asarray(laws[-1].T)
    first = (table @ _first_tokens(layers, width, table.dtype == object)).T
    by_token = first.reshape(*[layers[-1].v] * width, -1)
    order = range(width) if position == 0 else reversed(range(width))
    return np.asarray(by_token.transpose(*order, width).reshape(first.shape))


def every_position(
    grammar: AnyGrammar, table: Array, unit: str, level: int, window: int | None
) -> Array:
    """`carried` for every token's place from the left, or for the patches at both ends."""
    if width_of(unit, None, window) is not None:
        return np.array([carried(grammar, table, unit, end, level, window) for end in (0, -1)])
    _require_prompt(grammar.model, table.dtype == object)
    layers = grammar._layers[: grammar.model.L - index_below("level", level, grammar.model.L)]
    places = min(grammar.model.d, int(np.prod([x.s for x in layers], dtype=object)))
    return _by_place(layers, table, places).transpose(0, 2, 1)


def _require_prompt(model: Sizes, exact: bool) -> None:
    work = model.d * max(
        model.d * x.rules + model.n_classes * x.v * x.parents for x in model.levels
    )
    if work * (3000 if exact else 1) > _MAX_WORK * (1 if model.varying else 10**9):
        raise InputError(
            f"Laws over {model.d:,} places take too long for these rules. Lower L"
            + (", or leave exact out." if exact else ".")
        )
    require_memory(400 * model.d, f"A law over {model.d:,} places", "Lower L.")


def _one_place(symbols: int, exact: bool) -> Array:
    return np.tile(np.array([0, 1]) * (Fraction(1) if exact else 1.0), (symbols, 1))


def _offsets(rules: Rules, below: Array) -> tuple[list[Array], Array]:
    """From each child's law of its length: each rule's laws of the length before each of its
    slots, times its probability; and each parent's law of its length.
    """
    nothing = np.zeros_like(below[:1])
    nothing[0, 0] = 1
    below, before = np.vstack([below, nothing]), [rules.weights(below.dtype == object)[:, None]]
    for children in rules.children.T:
        so_far, added = before[-1], below[children]
        longer = np.zeros((len(rules), so_far.shape[1] + added.shape[1] - 1), below.dtype)
        for n in np.flatnonzero(added.any(axis=0)):
            longer[:, n : n + so_far.shape[1]] += so_far * added[:, n, None]
        before.append(longer)
    return before[:-1], np.add.reduceat(before[-1], rules.first[:-1])


def _by_place(layers: Sequence[Rules], table: Array, places: int) -> Array:
    """The law of the symbol in each of the first places, of shape (place, row, symbol).

    `starts` is that of a node of each level starting there. A child starts where its parent does,
    plus the length of its siblings to the left.
    """
    lengths, offsets = _one_place(layers[-1].v, table.dtype == object), []
    for rules in reversed(layers):
        before, lengths = _offsets(rules, lengths[:, : places + 1])
        offsets.append(before)
    starts = np.zeros((places, *table.shape), table.dtype)
    starts[0] = table
    for rules, before in zip(layers, reversed(offsets), strict=True):
        below = np.zeros((places, len(table), rules.v), table.dtype)
        for children, law in zip(rules.children.T, before, strict=True):
            has = children >= 0
            for n in np.flatnonzero(law[has, :places].any(axis=0)):
                step = np.zeros((rules.parents, rules.v), table.dtype)
                np.add.at(step, (rules.parent[has], children[has]), law[has, n])
                below[n:] += starts[: places - n] @ step
        starts = below
    return starts


def _first_tokens(layers: Sequence[Rules], k: int, exact: bool) -> Array:
    """P(the first k tokens | class). A string of fewer has none.

    For each symbol, whole[j] is the law of its yields of j < k tokens, and heads[j] that of the
    first j tokens of its yields of at least j.
    """
    v = layers[-1].v
    size = max(len(x) * v ** (k - 1) + max(x.parents, x.v) * x.parents * v**k for x in layers)
    require_memory(size * (100 if exact else 16), f"Windows of {k} tokens", "Lower the window.")
    unit = np.eye(v, dtype=int) * (Fraction(1) if exact else 1.0)
    whole, heads = {1: unit}, {1: unit}
    for rules in reversed(layers):
        started = {0: rules.weights(exact)[:, None]}  # by rule, with fewer than k tokens so far
        ended: dict[int, Array] = {}
        longer = {j: np.zeros((rules.parents, v**j), unit.dtype) for j in range(1, k + 1)}
        for slot, children in enumerate(rules.children.T):
            going, has = dict[int, Array](), children >= 0
            for j, law in started.items():
                by_child = np.zeros((rules.parents, rules.v, v**j), unit.dtype)
                np.add.at(by_child, (rules.parent[has], children[has]), law[has])
                for more in (x for x in heads if j + x <= k):
                    longer[j + more] += (by_child.transpose(0, 2, 1) @ heads[more]).reshape(
                        rules.parents, -1
                    )
                for more in (x for x in whole if j + x < k):
                    joined = (law * has[:, None])[:, :, None] * whole[more][children, None]
                    going[j + more] = going.get(j + more, 0) + joined.reshape(len(rules), -1)
            started, last = going, (rules.lengths == slot + 1)[:, None]
            for j, law in started.items():
                ended[j] = ended.get(j, 0) + np.add.reduceat(law * last, rules.first[:-1])
        whole, heads = {j: x for j, x in ended.items() if x.any()}, longer
    return heads[k]

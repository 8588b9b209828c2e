"""The table of counts N(μ, α) at one position: counted from inputs, or drawn directly."""

from typing import Any, Literal

import numpy as np

from rhm_simulations.data.sampler import MAX_POPULATION, draw_without_replacement, sample_chunks
from rhm_simulations.seeds import generator
from rhm_theory.feasibility import p_max_capped, require_distinct
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.support.inputs import Array, index_below, one_of, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.tuples import find_keys, tuple_keys
from rhm_theory.units import SUMMED, Place, Site, Unit, at_the_ends, width_of

Route = Literal["direct", "inputs"]
MAX_P = {"direct": 10**15, "inputs": 10**10}


def sample_counts(
    grammar: Grammar,
    P: int,
    seed: int = 0,
    *,
    unit: Unit = "patch",
    position: int | Literal["summed"] = 0,
    level: int = 0,
    window: int | None = None,
    replace: bool = True,
    route: Route = "direct",
) -> Array:
    """N(μ, α) in a training set of size P, with the rows and columns of `rhm_theory.joint`.

    Parameters
    ----------
    route
        "direct" deals the P samples down the tree, at a cost that does not depend on P ≤ 10^15.
        "inputs" samples every input and counts, in constant memory, for P ≤ 10^10. It is always
        taken where rules differ in length, and for "summed".
    replace
        Where P_max ≥ 2^62 both routes sample with replacement, which changes the noise by less
        than one part in P_max / P.
    """
    model = any_grammar(grammar).model
    route_taken = one_of("route", route, MAX_P)
    if at_the_ends(model, window) or position == SUMMED:
        route_taken = "inputs"
    P = whole_number("P", P, 1, MAX_P[route_taken])
    level = index_below("level", level, model.L)
    n = model.n_classes
    if not replace:
        require_distinct(model, P)
    cells = n * max(x.rules * x.layouts + x.v for x in model.levels)
    require_memory(32 * cells, "The table of counts", "Lower v, m or n_classes.")

    if route_taken == "inputs":
        total: Any = 0
        for chunk in sample_chunks(grammar, P, seed, replace=replace, hidden=level > 0):
            place = Place(unit, position, level, window)
            rows, size = _rows_at(grammar, chunk.symbols(level), place)
            total += _table(rows, size, chunk.labels, n)
        return np.asarray(total)

    site = Site.of(model, unit, level)
    rng = generator(seed, "counts")
    if replace or p_max_capped(model, MAX_POPULATION) == MAX_POPULATION:
        return _deal(grammar, site, position, rng.multinomial(P, model.prior), rng)
    per_class = p_max_capped(model, MAX_POPULATION) // n
    everything = _deal(grammar, site, position, np.full(n, per_class), None)
    return draw_without_replacement(everything, P, rng)


def count_pairs(grammar: Grammar, P: int, seed: int, unit: Unit, first: int, second: int) -> Array:
    """N(μ, b) for the unit at `first` and the token at `second`, in P sampled inputs.

    In the sparse model the last row and the last column are for the empty ones.
    """
    model = grammar.model
    Site.of(model, "token").slots(second)  # refuses a place that the tree does not have

    total: Any = 0
    for chunk in sample_chunks(grammar, P, seed, replace=True):
        rows, size = _rows_at(grammar, chunk.tokens, Place(unit, first))
        rows[rows < 0] = size
        total += _table(rows, size + model.padded, chunk.tokens[:, second], model.n_symbols)
    return np.asarray(total)


def count_patches(grammar: Grammar, P: int, seed: int, *, replace: bool) -> Array:
    """N(position, μ, α) for the patches of one set of P sampled inputs."""
    total: Any = 0
    for chunk in sample_chunks(grammar, P, seed, replace=replace):
        rows, size = _rows_at(grammar, chunk.tokens, Place("patch", SUMMED))
        total += np.stack(
            [_table(one[:, None], size, chunk.labels, grammar.model.n_classes) for one in rows.T]
        )
    return np.asarray(total)


def _table(rows: Array, size: int, columns: Array, n: int) -> Array:
    """How often each row meets each of the n values in `columns`. A row of −1 is not counted."""
    cells = (rows * n + columns[:, None])[rows >= 0]
    return np.bincount(cells, minlength=size * n).reshape(size, n)


def _rows_at(grammar: Grammar, symbols: Array, place: Place) -> tuple[Array, int]:
    """What each input has at the place, as rows of `joint`; and the number of those rows.

    `symbols` are those of the place's level. The result has a column for each position that the
    place takes in. An empty place has the row −1.
    """
    model = grammar.model
    v = model.levels[-1 - place.level].v
    if model.varying:
        at = whole_number("position", place.position, -model.d, model.d - 1)
        width = width_of(place.unit, at, place.window) or 1
        require_memory(8 * v**width * model.n_classes, "The table of counts", "Lower the window.")
        lengths = (symbols < v).sum(axis=1, keepdims=True)
        start = np.full_like(lengths, at) if at >= 0 else lengths + at + 1 - width
        places = (start + np.arange(width)).clip(0, symbols.shape[1] - 1)
        found = np.take_along_axis(symbols, places, axis=1)
        inside = (start >= 0) & (start + width <= lengths)
        return np.where(inside, tuple_keys(found, v)[:, None], -1), v**width

    site = Site.of(model, place.unit, place.level)
    units = symbols.reshape(len(symbols), site.positions, -1)
    if place.position != SUMMED:
        units = units[:, [index_below("position", place.position, site.positions)]]
    valid = grammar.patches(place.level) if site.patch else np.arange(v)[:, None]
    return find_keys(tuple_keys(valid, v + 1), tuple_keys(units, v + 1)), len(valid)


def _deal(
    grammar: Grammar, site: Site, position: Any, classes: Array, rng: np.random.Generator | None
) -> Array:
    """Follow the inputs of each class down to the site, sharing each symbol's among its rules."""
    slots = site.slots(position)
    counts = np.diag(classes)  # by class and symbol
    for rules, slot in zip(grammar._placed, slots, strict=False):
        counts = _summed(_among_rules(counts, rules, rng), rules.children[:, slot], rules.v)
    if site.patch:
        rules = grammar._placed[len(slots)]
        counts = _among_rules(counts, rules, rng)
        if rules.shared:
            counts = _summed(counts, rules.patch, len(rules.patches))
    if grammar.model.padded and slots:
        counts = counts[:, :-1]  # without the empty place
    return counts.T


def _among_rules(counts: Array, rules: Rules, rng: np.random.Generator | None) -> Array:
    """Share the inputs of each class and parent among its rules: at random, or else evenly."""
    if rng is None:
        return counts[:, rules.parent] // (len(rules) // rules.parents)
    if rules.level:  # one law for all parents is drawn much faster
        return rng.multinomial(counts, rules.probability[: rules.level.m]).reshape(len(counts), -1)
    most = np.diff(rules.first).max()
    # The last column takes whatever rounding leaves, so it must be a rule of every parent.
    column = np.arange(len(rules)) - rules.first[rules.parent + 1] + most
    laws = np.zeros((rules.parents, most))
    laws[rules.parent, column] = rules.probability
    return np.asarray(rng.multinomial(counts, laws)[:, rules.parent, column])


def _summed(by_rule: Array, symbols: Array, size: int) -> Array:
    """For each class, the sum over the rules that have each of `size` symbols."""
    table = np.zeros((len(by_rule), size), np.int64)
    cells = np.arange(0, table.size, size)[:, None] + symbols
    np.add.at(table.ravel(), cells.ravel(), by_rule.ravel())  # flat, which is much faster
    return table

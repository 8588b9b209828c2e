"""The table of counts N(μ, α) at one position: counted from inputs, or drawn directly."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from rhm_simulations.data.sampler import sample_chunks
from rhm_simulations.data.urn import MAX_POPULATION, draw_without_replacement
from rhm_simulations.seeds import generator
from rhm_theory.feasibility import p_max_capped, require_distinct
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.sources import (
    any_grammar,
)
from rhm_theory.sizes import Sizes, Tier
from rhm_theory.support.inputs import Array, index_below, one_of, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.tuples import find_keys, tuple_keys
from rhm_theory.units import SUMMED, Place, Site, Unit, at_the_ends, width_of

Route = Literal["direct", "inputs"]
MAX_P = {"direct": 10**15, "inputs": 10**10}


def sample_counts(
    grammar: AnyGrammar,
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
    place = Place(unit, position, level, window)
    return counter(any_grammar(grammar).model, P, place, replace, route)(grammar, seed)


def counter(
    model: Sizes, P: int, place: Place, replace: bool, route: Route
) -> Callable[[AnyGrammar, int], Array]:
    """`sample_counts` as a function of the grammar and the seed, with the rest checked once."""
    method = one_of("route", route, MAX_P)
    method = "inputs" if at_the_ends(model, place.window) or place.position == SUMMED else method
    P, n, read = whole_number("P", P, 1, MAX_P[method]), model.n_classes, _reader(model, place)
    if not replace:
        require_distinct(model, P)
    cells = n * max(x.rules * x.layouts + x.v for x in model.levels)
    require_memory(32 * cells, "The table of counts", "Lower v, m or n_classes.")

    def counted(grammar: AnyGrammar, seed: int) -> Array:
        chunks = sample_chunks(grammar, P, seed, replace=replace, hidden=place.level > 0)
        return np.asarray(
            sum(_table(*read(grammar, x.symbols(place.level)), x.labels, n) for x in chunks)
        )

    if method == "inputs":
        return counted
    site = Site.of(model, place.unit, place.level)
    slots, population = site.slots(int(place.position or 0)), p_max_capped(model, MAX_POPULATION)

    def dealt(grammar: AnyGrammar, seed: int) -> Array:
        rng = generator(seed, "counts")
        return _deal(
            grammar, site, slots, rng.multinomial(P, model.prior), partial(_at_random, rng)
        )

    def drawn_from_all(grammar: AnyGrammar, seed: int) -> Array:
        def evenly(N: Array, rules: Rules) -> Array:
            return N[:, rules.parent] // (len(rules) // rules.parents)

        everything = _deal(grammar, site, slots, np.full(n, population // n), evenly)
        return draw_without_replacement(everything, P, generator(seed, "counts"))

    return dealt if replace or population == MAX_POPULATION else drawn_from_all


def count_pairs(
    grammar: AnyGrammar, P: int, seed: int, unit: Unit, first: int, second: int
) -> Array:
    """N(μ, b) for the unit at `first` and the token at `second`, in P sampled inputs.

    In the sparse model the last row and the last column are for the empty ones.
    """
    model = grammar.model
    Site.of(model, "token").slots(second)
    read, total = _reader(model, Place(unit, first)), np.zeros((), np.int64)
    for x in sample_chunks(grammar, P, seed, replace=True, hidden=False):
        rows, size = read(grammar, x.tokens)
        total = total + _table(
            rows % (size + 1), size + model.padded, x.tokens[:, second], model.n_symbols
        )
    return np.asarray(total)


def count_patches(grammar: AnyGrammar, P: int, seed: int, *, replace: bool) -> Array:
    """N(position, μ, α) for the patches of one set of P sampled inputs."""
    model = grammar.model
    readers = [_reader(model, Place("patch", k)) for k in range(Site.of(model, "patch").positions)]
    tables = (
        np.stack([_table(*read(grammar, x.tokens), x.labels, model.n_classes) for read in readers])
        for x in sample_chunks(grammar, P, seed, replace=replace, hidden=False)
    )
    return np.asarray(sum(tables))


def _table(rows: Array, size: int, columns: Array, n: int) -> Array:
    """How often each row meets each of the n values in `columns`. A row of −1 is not counted."""
    cells = (rows * n + columns[:, None])[rows >= 0]
    return np.bincount(cells, minlength=size * n).reshape(size, n)


def _reader(model: Sizes, place: Place) -> Callable[[AnyGrammar, Array], tuple[Array, int]]:
    """From a level's symbols to the rows of `joint` that each input has at the place, and
    the number of rows. An empty place is −1.
    """
    unit, position, level, window = place
    v = model.levels[-1 - index_below("level", level, model.L)].v

    def from_an_end(_: AnyGrammar, symbols: Array) -> tuple[Array, int]:
        lengths = (symbols < v).sum(axis=1, keepdims=True)
        start = at if at >= 0 else lengths + at + 1 - width
        places = start + np.arange(width) + 0 * lengths
        found = np.take_along_axis(symbols, places.clip(0, symbols.shape[1] - 1), axis=1)
        inside = (places[:, :1] >= 0) & (places[:, -1:] < lengths)
        return np.where(inside, tuple_keys(found, v)[:, None], -1), v**width

    if model.varying:
        at = whole_number("position", position, -model.d, model.d - 1)
        width = width_of(unit, at, window) or 1
        require_memory(8 * v**width * model.n_classes, "The table of counts", "Lower the window.")
        return from_an_end
    site, chosen = Site.of(model, unit, level), slice(None)
    if position != SUMMED:
        at = index_below("position", position, site.positions)
        chosen = slice(at, at + 1)

    def on_the_tree(grammar: AnyGrammar, symbols: Array) -> tuple[Array, int]:
        if site.patch is None:
            return np.where(symbols[:, chosen] < v, symbols[:, chosen], np.int64(-1)), v
        valid = tuple_keys(grammar.patches(level), v + 1)
        patches = symbols.reshape(len(symbols), site.positions, -1)[:, chosen]
        return find_keys(valid, tuple_keys(patches, v + 1)), len(valid)

    return on_the_tree


def _at_random(rng: np.random.Generator, N: Array, rules: Rules) -> Array:
    """Share the inputs of each class and parent among that parent's rules."""
    if rules.level:
        return rng.multinomial(N, rules.probability[: rules.level.m]).reshape(len(N), -1)
    most = np.diff(rules.first).max()
    # The last column takes whatever rounding leaves, so it must be a rule of every parent.
    column = np.arange(len(rules)) - rules.first[rules.parent + 1] + most
    laws = np.zeros((rules.parents, most))
    laws[rules.parent, column] = rules.probability
    return np.asarray(rng.multinomial(N, laws)[:, rules.parent, column])


def _deal(
    grammar: AnyGrammar,
    site: Site[Tier],
    slots: list[int],
    classes: Array,
    among_rules: Callable[[Array, Rules], Array],
) -> Array:
    """Follow the inputs of each class down to the site, sharing each symbol's among its rules."""
    counts, n = np.diag(classes), len(classes)  # (class, symbol)

    def summed(by_rule: Array, rows: Array, size: int) -> Array:
        table = np.zeros((n, size), np.int64)
        cells = np.arange(0, n * size, size)[:, None] + rows
        np.add.at(table.ravel(), cells.ravel(), by_rule.ravel())  # flat, which is much faster
        return table

    for rules, slot in zip(grammar._placed, slots, strict=False):
        counts = summed(among_rules(counts, rules), rules.children[:, slot], rules.v)
    if site.patch:
        rules = grammar._placed[len(slots)]
        counts = among_rules(counts, rules)
        counts = summed(counts, rules.patch, len(rules.patches)) if rules.shared else counts
    has_empty = grammar.model.padded and bool(slots)
    return np.ascontiguousarray(counts.T[: counts.shape[1] - has_empty])

"""The table of counts N(μ, α) at one position: counted from inputs, or drawn directly."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from rhm_simulations.data.sampler import sample_chunks
from rhm_simulations.data.urn import MAX_POPULATION, draw_without_replacement
from rhm_simulations.seeds import generator
from rhm_theory.feasibility import p_max_capped, require_distinct
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import require_grammar
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, one_of, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.tuples import find_keys, tuple_keys
from rhm_theory.units import Site, Unit

Route = Literal["direct", "inputs"]
MAX_P = {"direct": 10**15, "inputs": 10**10}


def sample_counts(
    grammar: Grammar,
    P: int,
    seed: int = 0,
    *,
    unit: Unit = "patch",
    position: int = 0,
    level: int = 0,
    replace: bool = True,
    route: Route = "direct",
) -> Array:
    """N(μ, α) in a training set of size P, with the rows and columns of `rhm_theory.joint`.

    Parameters
    ----------
    route
        "direct" deals the P samples down the tree, at a cost that does not depend on P ≤ 10^15.
        "inputs" samples every input and counts, in constant memory, for P ≤ 10^10.
    replace
        Where P_max ≥ 2^62 both routes sample with replacement, which changes the noise by less
        than one part in P_max / P.
    """
    model = require_grammar(grammar).model
    return counter(model, P, unit, position, level, replace, route)(grammar, seed)


def counter(
    model: Model, P: int, unit: Unit, position: int, level: int, replace: bool, route: Route
) -> Callable[[Grammar, int], Array]:
    """`sample_counts` as a function of the grammar and the seed, with the rest checked once."""
    method = one_of("route", route, MAX_P)
    P = whole_number("P", P, 1, MAX_P[method])
    site = Site.of(model, unit, level)
    slots = site.slots(position)
    if not replace:
        require_distinct(model, P)
    n = model.n_classes
    cells = n * max(x.parents * x.m + x.v for x in model.levels)
    require_memory(32 * cells, "The table of counts", "Lower v, m or n_classes.")
    population, shares = p_max_capped(model, MAX_POPULATION), np.full(n, 1 / n)
    weights = [x.weights() for x in model.levels]

    def counted(grammar: Grammar, seed: int) -> Array:
        chunks = sample_chunks(grammar, P, seed, replace=replace, hidden=level > 0)
        tables = (_count(grammar, site, x.symbols(level), position, x.labels, n) for x in chunks)
        return np.asarray(sum(tables))

    def dealt(grammar: Grammar, seed: int) -> Array:
        rng = generator(seed, "counts")
        classes = rng.multinomial(P, shares)
        return _deal(grammar, site, slots, classes, lambda N, k: rng.multinomial(N, weights[k]))

    def drawn_from_all(grammar: Grammar, seed: int) -> Array:
        def evenly(N: Array, k: int) -> Array:
            return np.dstack([N // model.levels[k].m] * model.levels[k].m)

        everything = _deal(grammar, site, slots, np.full(n, population // n), evenly)
        return draw_without_replacement(everything, P, generator(seed, "counts"))

    if method == "inputs":
        return counted
    return dealt if replace or population == MAX_POPULATION else drawn_from_all


def count_pairs(grammar: Grammar, P: int, seed: int, unit: Unit, first: int, second: int) -> Array:
    """N(μ, b) for the unit at `first` and the token at `second`, in P sampled inputs."""
    site, tokens = Site.of(grammar.model, unit), Site.of(grammar.model, "token")
    site.slots(first)
    tokens.slots(second)
    chunks = sample_chunks(grammar, P, seed, replace=True, hidden=False)
    v = tokens.path[-1].v
    return np.asarray(
        sum(_count(grammar, site, x.tokens, first, x.tokens[:, second], v) for x in chunks)
    )


def count_patches(grammar: Grammar, P: int, seed: int, *, replace: bool) -> Array:
    """N(position, μ, α) for the patches of one set of P sampled inputs."""
    site, n = Site.of(grammar.model, "patch"), grammar.model.n_classes
    tables = (
        np.stack([_count(grammar, site, x.tokens, k, x.labels, n) for k in range(site.positions)])
        for x in sample_chunks(grammar, P, seed, replace=replace, hidden=False)
    )
    return np.asarray(sum(tables))


def _count(
    grammar: Grammar, site: Site, symbols: Array, position: int, columns: Array, n: int
) -> Array:
    """How often each token or patch at `position` meets each of the n values in `columns`."""
    if site.patch is None:
        rows, size = symbols[:, position].astype(np.int64), site.path[-1].v
    else:
        v, s = site.patch.v, site.patch.s
        valid = tuple_keys(grammar.rules[len(site.path)], v).ravel()
        rows = find_keys(valid, tuple_keys(symbols[:, position * s : (position + 1) * s], v))
        size = len(valid)
    return np.bincount(rows * n + columns, minlength=size * n).reshape(size, n)


def _deal(
    grammar: Grammar,
    site: Site,
    slots: list[int],
    classes: Array,
    among_rules: Callable[[Array, int], Array],
) -> Array:
    """Follow the inputs of each class down to the site, sharing each symbol's among its rules."""
    counts, n = np.diag(classes), len(classes)  # (class, symbol)
    for k, (level, slot) in enumerate(zip(site.path, slots, strict=True)):
        cells = np.arange(0, n * level.v, level.v)[:, None] + grammar.rules[k][:, :, slot].ravel()
        by_rule, counts = among_rules(counts, k), np.zeros((n, level.v), np.int64)
        np.add.at(counts.ravel(), cells.ravel(), by_rule.ravel())  # flat, which is much faster
    by_class = counts if site.patch is None else among_rules(counts, len(slots)).reshape(n, -1)
    return np.ascontiguousarray(by_class.T)

"""The table of counts N(μ, α) at one position: counted from inputs, or drawn directly."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from rhm_simulations.data.sampler import Sample, sample_chunks
from rhm_simulations.data.urn import MAX_POPULATION, draw_without_replacement
from rhm_simulations.seeds import generator
from rhm_theory.grammars.grammar import Grammar, require_grammar
from rhm_theory.inputs import Array, one_of, require_memory, whole_number
from rhm_theory.model import Level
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
    method = one_of("route", route, MAX_P)
    P = whole_number("P", P, 1, MAX_P[method])
    site = Site.of(model, unit, level)
    slots = site.slots(position)
    if not replace:
        model.require_distinct(P)
    cells = model.n_classes * max(x.parents * x.m + x.v for x in model.levels)
    require_memory(32 * cells, "The table of counts", "Lower v, m or n_classes.")
    if method == "inputs":
        chunks = sample_chunks(grammar, P, seed, replace=replace, hidden=level > 0)
        return np.asarray(sum(count(grammar, data, site, position, level) for data in chunks))

    rng, n = generator(seed, "counts"), model.n_classes
    population = model.p_max_capped(MAX_POPULATION)
    if replace or population == MAX_POPULATION:
        classes = rng.multinomial(P, np.full(n, 1 / n))
        return _deal(grammar, site, slots, classes, lambda N, x: rng.multinomial(N, x.weights()))
    classes = np.full(n, population // n)
    everything = _deal(grammar, site, slots, classes, lambda N, x: np.dstack([N // x.m] * x.m))
    return draw_without_replacement(everything, P, rng)


def count(grammar: Grammar, data: Sample, site: Site, position: int, level: int) -> Array:
    """N(μ, α) in `data`."""
    symbols, n = data.symbols(level), grammar.model.n_classes
    if site.patch is None:
        rows, size = symbols[:, position].astype(np.int64), site.path[-1].v
    else:
        v, s = site.patch.v, site.patch.s
        valid = tuple_keys(grammar.patches(level), v)
        rows = find_keys(valid, tuple_keys(symbols[:, position * s : (position + 1) * s], v))
        size = len(valid)
    return np.bincount(rows * n + data.labels, minlength=size * n).reshape(size, n)


def _deal(
    grammar: Grammar,
    site: Site,
    slots: list[int],
    classes: Array,
    among_rules: Callable[[Array, Level], Array],
) -> Array:
    """Follow the inputs of each class down to the site, sharing each symbol's among its rules."""
    counts = np.diag(classes)
    for table, level, slot in zip(grammar.rules, site.path, slots, strict=False):
        by_rule = among_rules(counts.T, level).transpose(1, 2, 0)
        counts = np.zeros((level.v, len(classes)), np.int64)
        np.add.at(counts, table[:, :, slot], by_rule)
    if site.patch is None:
        return counts
    return among_rules(counts.T, site.patch).transpose(1, 2, 0).reshape(-1, len(classes))

"""One grammar's correlations with the class: exact, as products of matrices."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from rhm_theory.exact import ends
from rhm_theory.exact.transitions import (
    by_patch,
    centred,
    drop_rounding,
    require_normal,
    slot_matrices,
    split_scale,
    times_overlaps,
)
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.sizes import Tier
from rhm_theory.support.inputs import Array
from rhm_theory.support.memory import require_memory
from rhm_theory.units import Site, Unit, at_the_ends


def joint(
    grammar: AnyGrammar,
    *,
    unit: Unit = "patch",
    position: int = 0,
    level: int = 0,
    exact: bool = False,
    window: int | None = None,
) -> Array:
    """P(μ, α), exactly, with a row for each μ and a column for each class α.

    Parameters
    ----------
    unit
        "token" for one symbol, with rows 0 to v − 1, or "patch" for the s children of one node,
        with rows in the order of ``grammar.patches(level)``. An empty place, or a place past the
        string's end, has no row.
    position
        Which token or patch, from 0 at the left. Where rules differ in length, a token may also be
        counted from −1 at the right, and a patch is at either end: 0 or −1.
    level
        0 for the input; 1 to L − 1 for hidden symbols and their patches.
    exact
        Return fractions in place of floats.
    window
        Where rules differ in length, a patch is this many neighbouring tokens, by default 2. Its
        row is the number that they spell in base v.
    """
    table = np.diag(prior_of(grammar, exact))
    if at_the_ends(grammar.model, window):
        return ends.carried(grammar, table, unit, position, level, window)
    site = Site.of(grammar.model, unit, level)
    for matrices, slot in zip(_steps(grammar, site, exact), site.slots(position), strict=True):
        table = table @ matrices[slot]
    return rows_by_unit(table.T, grammar, site, exact)


def correlation(
    grammar: AnyGrammar,
    *,
    unit: Unit = "patch",
    position: int = 0,
    level: int = 0,
    exact: bool = False,
    window: int | None = None,
) -> Array:
    """C(μ, α) = P(μ, α) − π_α P(μ), exactly. Arguments and shape are those of `joint`."""
    table = class_covariance(grammar, exact)
    if at_the_ends(grammar.model, window):
        return drop_rounding(ends.carried(grammar, table, unit, position, level, window), table)
    site = Site.of(grammar.model, unit, level)
    for matrices, slot in zip(_steps(grammar, site, exact), site.slots(position), strict=True):
        table = drop_rounding(table @ centred(matrices[slot]), table)
    return rows_by_unit(table.T, grammar, site, exact)


def class_given(
    grammar: AnyGrammar,
    *,
    unit: Unit = "patch",
    position: int = 0,
    level: int = 0,
    exact: bool = False,
    window: int | None = None,
) -> Array:
    """f(α | μ) = P(μ, α) / P(μ), exactly; NaN where μ never occurs. See `joint` for arguments."""
    table = joint(grammar, unit=unit, position=position, level=level, exact=exact, window=window)
    marginal = table.sum(axis=1, keepdims=True)
    occurs = marginal > 0
    return np.where(occurs, table / np.where(occurs, marginal, 1), np.nan)


def signal_by_position(
    grammar: AnyGrammar, *, unit: Unit = "patch", level: int = 0, exact: bool = False
) -> Array:
    """S = Σ C(μ, α)² at every position, exactly. Positions share their prefixes' products."""
    start, model = class_covariance(grammar, exact), grammar.model
    if model.varying:
        tables = ends.every_position(grammar, start, unit, level, None)
        return np.asarray((drop_rounding(tables, start[None]) ** 2).sum(axis=(1, 2)))
    site = Site.of(model, unit, level)
    require_memory(
        site.positions * model.n_classes * max(x.v for x in model.levels) * (400 if exact else 32),
        f"The signal at each of {site.positions:,} positions",
        "Use signal(), for one position or for the mean over all.",
    )
    tables = start[None]
    for matrices in _steps(grammar, site, exact):
        below = drop_rounding(tables[:, None] @ centred(matrices), tables[:, None])
        tables = below.reshape(-1, *below.shape[2:])
    weighted = _by_overlap(tables, grammar, site, exact)
    signals = np.asarray((weighted * tables).sum(axis=(1, 2)))
    require_normal(signals, np.asarray((weighted != 0).any(axis=(1, 2))))
    return signals


def position_mean_signal(grammar: AnyGrammar, site: Site[Tier], exact: bool) -> Fraction:
    """The mean of S over positions, at a cost that is linear in L.

    S is the trace of G = C Cᵀ, and the mean of G over positions obeys G → mean_i T_iᵀ G T_i.
    """
    start, prior, scale = class_covariance(grammar, exact), grammar._prior(exact), Fraction(1)
    gram = prior[:, None] * start - np.outer(prior, prior @ start)
    for matrices in map(centred, _steps(grammar, site, exact)):
        below = (matrices.transpose(0, 2, 1) @ gram @ matrices).sum(axis=0) / len(matrices)
        gram, factor = split_scale(drop_rounding(below, gram))
        scale *= factor
    return Fraction(_by_overlap(gram, grammar, site, exact).trace()) * scale


def rows_by_unit(by_symbol: Array, grammar: AnyGrammar, site: Site[Tier], exact: bool) -> Array:
    """Share each parent's row among its patches, if patches are the unit."""
    if site.patch is None:
        return by_symbol
    rows, layouts = by_patch(by_symbol, grammar._layers[len(site.path)], exact), site.patch.layouts
    return rows if layouts == 1 else np.asarray(rows.repeat(layouts, axis=0) / layouts)


def prior_of(grammar: AnyGrammar, exact: bool) -> Array:
    n = any_grammar(grammar).model.n_classes
    grammar.model.require_classes("A correlation with the class")
    require_memory(n * n * (300 if exact else 32), f"n_classes = {n:,}", "Use fewer classes.")
    return grammar._prior(exact)


def class_covariance(grammar: AnyGrammar, exact: bool) -> Array:
    """The correlation of the class with itself, which the rules carry down the tree."""
    prior = prior_of(grammar, exact)
    return np.asarray(np.diag(prior) - np.outer(prior, prior))


def _steps(grammar: AnyGrammar, site: Site[Tier], exact: bool) -> Iterator[Array]:
    return (slot_matrices(rules, exact=exact) for rules in grammar._layers[: len(site.path)])


def _by_overlap(table: Array, grammar: AnyGrammar, site: Site[Tier], exact: bool) -> Array:
    if site.patch is None:
        return table
    return times_overlaps(table, grammar._layers[len(site.path)], exact=exact)

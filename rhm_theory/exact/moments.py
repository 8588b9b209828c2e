"""The two numbers behind signal, noise and P*, for any source and any place.

One input adds X(μ, α) = n_μ (δ_yα − π_α) to the estimate of C, where n_μ counts μ at the place.
The signal is S = Σ (E X)², and with A = E Σ X² the noise is (A − S) / P.
"""

from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rhm_theory.exact import ends, formulas
from rhm_theory.exact.correlations import (
    class_covariance,
    correlation,
    position_mean_signal,
    prior_of,
    rows_by_unit,
)
from rhm_theory.exact.transitions import (
    centred,
    drop_rounding,
    one,
    slot_matrices,
    squared_norm,
    times_overlaps,
)
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.sources import MEAN_GRAMMARS, Source, any_grammar, grammar_of, sizes_of
from rhm_theory.model import Level, Model
from rhm_theory.sizes import Sizes, Tier
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.units import SUMMED, Place, Site, at_the_ends


class Moments(NamedTuple):
    S: Fraction
    A: Fraction


def moments(source: Source, place: Place, exact: bool) -> Moments:
    """Of one grammar, or their exact means over a Model's grammars."""
    model = sizes_of(source)
    model.require_classes("The signal")
    if at_the_ends(model, place.window):
        return _of_the_ends(any_grammar(source), place, exact)
    site: Site[Any] = Site.of(model, place.unit, place.level)
    if place.position == SUMMED:
        if isinstance(source, AnyGrammar):
            return _summed(source, site, exact)
        assert isinstance(source, Model)
        return _mean_summed(source, site)
    filled, squares = _held(site, place.position)
    if isinstance(source, Model):
        n = source.n_classes
        return Moments(_mean_signal(Fraction(n), site) * squares, filled * Fraction(n - 1, n))
    assert isinstance(source, AnyGrammar)
    if place.position is None:
        S = position_mean_signal(source, site, exact)
    else:
        where = {"position": place.position, "level": place.level}
        S = squared_norm(correlation(source, unit=place.unit, exact=exact, **where))
    prior = source._prior(exact)
    return Moments(S, filled * (1 - Fraction((prior * prior).sum())))


@lru_cache(maxsize=256)
def sampled_moments(family: Sizes, place: Place) -> tuple[Array, Array]:
    """S and A of each of a Family's first grammars."""
    found = [moments(grammar_of(family, seed), place, False) for seed in range(MEAN_GRAMMARS)]
    S, A = np.array(found, float).T
    return S, A


def label_norms(prior: Array) -> Array:
    """Σ_α (δ_yα − π_α)² for each class y."""
    return np.asarray(1 - 2 * prior + prior @ prior)


def _held(site: Site[Tier], position: int | None) -> tuple[Fraction | int, Fraction | int]:
    """Π Σ_i w_i, the chance that the place is not empty, and Π Σ_i w_i²; or their means."""
    filled: Fraction | int = 1
    squares: Fraction | int = 1
    for tier, slot in zip(site.path, site.slots(position or 0), strict=True):
        if tier.placement:
            places = range(tier.places) if position is None else [slot]
            weights = [w for place in places for w in tier.placement.weights(place)]
            filled *= Fraction(sum(weights), len(places))
            squares *= Fraction(sum(w * w for w in weights), len(places))
    return filled, squares


def _mean_signal(n_classes: Fraction, site: Site[Level]) -> Fraction:
    """At a place that always holds one and the same child."""
    value = formulas.class_signal(n_classes) * _same_patch(site)
    for step in site.path:
        value *= _shrink(step)
    return Fraction(value)


@lru_cache(maxsize=1024)
def _shrink(level: Level) -> Fraction:
    return Fraction(formulas.shrink(level.v, level.s, level.collision))


def _same_patch(site: Site[Level]) -> Fraction:
    return site.patch.collision / site.patch.layouts if site.patch else Fraction(1)


def _mean_summed(model: Model, site: Site[Level]) -> Moments:
    """Different nodes' correlations are orthogonal on average, so their signals add up.

    `alike` is the mean number of ordered pairs of different nodes that hold one symbol. Children
    in different slots agree with the probability 1/v, whatever their parents.
    """
    nodes, alike, n = 1, Fraction(0), Fraction(model.n_classes)
    for x in site.path:
        other_rules = Fraction(x.v ** (x.s - 1) - 1, x.v**x.s - 1)
        same_rule = alike * x.collision
        in_one_slot = same_rule + (nodes * (nodes - 1) - same_rule) * other_rules
        alike = x.s * in_one_slot + Fraction(nodes**2 * x.s * (x.s - 1), x.v)
        nodes *= x.s
    return Moments(nodes * _mean_signal(n, site), (nodes + alike * _same_patch(site)) * (1 - 1 / n))


def _summed(grammar: AnyGrammar, site: Site[Tier], exact: bool) -> Moments:
    """Going up, `counts` is each symbol's mean number of the site's nodes of each symbol, and
    `pairs` its mean Σ n_μ². Children are independent given the rule. Layouts change neither.
    """
    path = [_unplaced(rules) for rules in grammar._layers[: len(site.path)]]
    table = class_covariance(grammar, exact)
    for rules in path:
        table = drop_rounding(table @ centred(slot_matrices(rules, exact=exact).sum(axis=0)), table)
    counts = np.eye(table.shape[1], dtype=int) * one(exact)
    overlaps = counts
    if site.patch:
        overlaps = times_overlaps(counts, grammar._layers[len(path)], exact=exact)
    pairs = np.full(len(counts), one(exact))
    for rules in reversed(path):
        between = counts @ overlaps @ counts.T
        crossed = between[rules.children[:, :, None], rules.children[:, None]].sum(axis=(1, 2))
        by_rule = crossed + (pairs - between.diagonal())[rules.children].sum(axis=1)
        pairs = np.add.reduceat(rules.weights(exact) * by_rule, rules.first[:-1])
        counts = slot_matrices(rules, exact=exact).sum(axis=0) @ counts
    prior = grammar._prior(exact)
    S = squared_norm(rows_by_unit(table.T, grammar, site, exact))
    return Moments(S, Fraction((prior * label_norms(prior)) @ pairs))


def _unplaced(rules: Rules) -> Rules:
    return replace(rules, placement=None) if rules.placement else rules


def _of_the_ends(grammar: AnyGrammar, place: Place, exact: bool) -> Moments:
    unit, position, level, window = place
    if position == SUMMED:
        raise InputError("Counts are summed only over a fixed tree. Give a position, or none.")
    prior, start = prior_of(grammar, exact), class_covariance(grammar, exact)
    both = np.vstack([start, prior * label_norms(prior)])
    if position is None:
        tables = ends.every_position(grammar, both, unit, level, window)
    else:
        tables = ends.carried(grammar, both, unit, position, level, window)[None]
    S = squared_norm(drop_rounding(tables[..., :-1], start[None]))
    return Moments(S / len(tables), Fraction(tables[..., -1].sum()) / len(tables))

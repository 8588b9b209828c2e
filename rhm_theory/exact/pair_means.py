"""The mean over grammars of a pair's signal and noise, from four lineages of one grammar.

The lineages x, x', y and y' (numbered 0 to 3) run from the class down to the two places. Their
state is the pattern of equalities among their symbols: one of the 15 partitions of four things.
"""

import itertools
import math
from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from rhm_theory.model import Level, Model
from rhm_theory.units import Site, Unit

Partition = tuple[int, ...]
"""Each lineage's block, named by the block's first member."""
Law = dict[Partition, Fraction]


class PairMoments(NamedTuple):
    """A, B and S of `PairCorrelation.noise`."""

    A: Fraction
    B: Fraction
    S: Fraction


def _pattern(labels: Iterable[Hashable]) -> Partition:
    values = list(labels)
    return tuple(map(values.index, values))


_PARTITIONS = sorted({_pattern(labels) for labels in itertools.product(range(4), repeat=4)})
_APART, _SAME_X, _SAME_Y, _SAME_BOTH = (0, 1, 2, 3), (0, 0, 2, 3), (0, 1, 2, 2), (0, 0, 2, 2)
_TWO_INPUTS, _THREE_INPUTS = (0, 1, 0, 1), (0, 1, 0, 3)


def mean_pair_moments(model: Model, first: int, second: int, unit: Unit) -> PairMoments:
    site = Site.of(model, unit)
    left, right = site.slots(first), Site.of(model, "token").slots(second)
    two, three, four = (
        _agreements(model, inputs, left, right) for inputs in (_TWO_INPUTS, _THREE_INPUTS, _APART)
    )
    singles = 1 - four[_SAME_X] - four[_SAME_Y]
    return PairMoments(
        A=singles + 4 * three[_SAME_BOTH] - 3 * four[_SAME_BOTH],
        B=singles + four[_SAME_BOTH],
        S=two[_SAME_BOTH] - 2 * three[_SAME_BOTH] + four[_SAME_BOTH],
    )


def pair_seconds(model: Model) -> float:
    """Roughly the time of `mean_pair_moments`, whose fractions grow longer at every level."""
    bits = sum(
        x.s * math.log2(x.v) + x.collision.denominator.bit_length() / 2 for x in model.levels
    )
    return 0.004 * model.L * (1 + bits / 600) ** 2


def _agreements(model: Model, inputs: Partition, left: list[int], right: list[int]) -> Law:
    """The probabilities that x = x', that y = y' and that both hold, at the two places.

    `inputs` says which lineages belong to one input. `left` is one slot short for a patch.
    """
    nodes = inputs
    at_least = {
        tau: Fraction(1, model.n_classes ** (_blocks(nodes) - _blocks(_join(tau, nodes))))
        for tau in _PARTITIONS
    }
    for level, x_slot, y_slot in zip(model.levels, left, right, strict=False):
        slots = _pattern([x_slot, x_slot, y_slot, y_slot])
        at_least = _read_slots(_choose_rules(at_least, nodes, level), slots, level)
        nodes = _meet(nodes, slots)
    if len(left) == model.L:
        return at_least
    bottom, any_slot = model.levels[-1], _SAME_BOTH
    rules = _choose_rules(at_least, nodes, bottom)
    same_patch = _read_slots({r: p for r, p in rules.items() if r[0] == r[1]}, any_slot, bottom)
    return {
        _SAME_X: same_patch[_APART],
        _SAME_Y: _read_slots(rules, any_slot, bottom)[_SAME_Y],
        _SAME_BOTH: same_patch[_SAME_Y],
    }


def _choose_rules(at_least: Law, nodes: Partition, level: Level) -> Law:
    """The law of the exact pattern among the rules. Lineages at one node share their rule."""
    same_rule, all_alike = {}, {k: _power_sum(level, k) for k in range(1, 5)}
    for rho in _PARTITIONS:
        joined = _join(rho, nodes)
        sizes = _parts_per_block(nodes, joined)
        same_rule[rho] = at_least[joined] * math.prod(all_alike[k] for k in sizes)
    return {
        rho: sum((mu * same_rule[sigma] for sigma, mu in _moebius(rho)), Fraction(0))
        for rho in _PARTITIONS
    }


def _read_slots(rules: Law, slots: Partition, level: Level) -> Law:
    """For each τ, the probability that the symbols read from the rules have τ's equalities.

    Different rules are different uniform tuples. Inclusion and exclusion writes their law as a
    signed sum over the ways σ to merge them, with an independent tuple for each block of σ.
    """
    tuples, weights = level.v**level.s, dict.fromkeys(_PARTITIONS, Fraction(0))
    for rho, p in rules.items():
        for sigma, mu in _moebius(rho) if p else ():
            share = Fraction(mu * tuples ** _blocks(sigma), math.perm(tuples, _blocks(rho)))
            weights[_meet(sigma, slots)] += p * share
    return {
        tau: sum(
            (
                weight / level.v ** (_blocks(cells) - _blocks(_join(cells, tau)))
                for cells, weight in weights.items()
                if weight
            ),
            Fraction(0),
        )
        for tau in _PARTITIONS
    }


def _power_sum(level: Level, k: int) -> Fraction:
    """Σ f^k: the probability that k nodes with one symbol all pick the same rule."""
    if level.probabilities is None or k == 1:
        return Fraction(1, level.m ** (k - 1))
    return _sum_of_powers(level.probabilities, k)


@lru_cache(maxsize=16)
def _sum_of_powers(probabilities: tuple[Fraction, ...], k: int) -> Fraction:
    scale = math.lcm(*(f.denominator for f in probabilities))
    return Fraction(sum(int(f * scale) ** k for f in probabilities), scale**k)


@cache
def _blocks(partition: Partition) -> int:
    return len(set(partition))


@cache
def _meet(a: Partition, b: Partition) -> Partition:
    return _pattern(zip(a, b, strict=True))


@cache
def _join(a: Partition, b: Partition) -> Partition:
    return max((c for c in _PARTITIONS if _meet(a, c) == a and _meet(b, c) == b), key=_blocks)


@cache
def _parts_per_block(fine: Partition, coarse: Partition) -> list[int]:
    owners = [coarse[member] for member in set(fine)]
    return [owners.count(block) for block in set(owners)]


@cache
def _moebius(fine: Partition) -> list[tuple[Partition, int]]:
    """Every partition that merges blocks of `fine`, with the lattice's Möbius function."""
    return [
        (c, math.prod((-1) ** (k - 1) * math.factorial(k - 1) for k in _parts_per_block(fine, c)))
        for c in _PARTITIONS
        if _meet(fine, c) == fine
    ]

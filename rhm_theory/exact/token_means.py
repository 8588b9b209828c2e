"""The closed form of a token's best cross-entropy, as a mean over the RHM's grammars."""

import math
from functools import lru_cache
from itertools import dropwhile

import numpy as np

from rhm_theory.feasibility import fills_tuples
from rhm_theory.model import Level, Model
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.units import slots_of

MAX_CHAIN_SYMBOLS = 10_000


def exact_mean_loss(model: Sizes, level: int, position: int = -1) -> float | None:
    """The mean of L_ℓ over grammars, or None where there is no closed form."""
    # Levels at the top that use every tuple leave independent, uniform symbols below them.
    depth = len(list(dropwhile(fills_tuples, model.levels)))
    if depth == 0:
        slots_of(model, position)
        return math.log(model.levels[-1].v)
    return mean_loss_bound(model, depth, position) if depth <= level else None


def mean_loss_bound(model: Sizes, level: int, position: int = -1) -> float | None:
    """The exact mean of L_ℓ if the ancestor were uniform, which bounds the true mean from above.

    It is None unless, below the ancestor, the token is the last and rules are equally likely.
    The context then leaves N equally likely candidates at each level, and L_ℓ = E ln N.
    """
    if not isinstance(model, Model) or not model.standard:
        return None
    below, slots = model.levels[model.L - level :], slots_of(model, position)[model.L - level :]
    if any(x.probabilities or slot < x.s - 1 for x, slot in zip(below, slots, strict=True)):
        return None
    law = {below[0].parents if below else model.levels[-1].v: 1.0}
    for x in below:
        law = _next_candidates(law, x)
    return math.fsum(p * math.log(N) for N, p in law.items())


def _next_candidates(law: dict[int, float], level: Level) -> dict[int, float]:
    """N → 1 + Hypergeometric(v^s − 1, v − 1, mN − 1): the rules that start as the true one does."""
    if level.v > MAX_CHAIN_SYMBOLS:
        raise InputError(
            f"The mean token loss is limited to v ≤ {MAX_CHAIN_SYMBOLS:,}. Lower v = {level.v:,}."
        )
    alike, unlike, total = level.v - 1, level.v**level.s - level.v, np.zeros(level.v)
    for N, weight in law.items():
        low, terms = _hypergeometric(alike, unlike, level.m * N - 1)
        total[low : low + len(terms)] += weight * terms
    return {int(k) + 1: float(total[k]) for k in np.flatnonzero(total > 1e-20)}


@lru_cache(maxsize=512)
def _hypergeometric(alike: int, unlike: int, draws: int) -> tuple[int, Array]:
    """The fewest alike that can be drawn, and the probabilities from that number on."""
    low, high = max(0, draws - unlike), min(alike, draws)
    k, spare = np.arange(low, high), unlike - draws + low + 1
    ratios = np.log((alike - k) * (float(draws) - k) / (k + 1))
    ratios -= math.log(spare) + np.log1p((k - low) * (1 / spare))
    logs = np.concatenate([[0], np.cumsum(ratios)])
    terms = np.exp(logs - logs.max())
    return low, terms / terms.sum()

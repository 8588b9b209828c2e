"""Signal and noise, measured from pairs of independent training sets.

If Ĉ₁ and Ĉ₂ are unbiased and independent, Σ Ĉ₁ Ĉ₂ has the signal as its mean and
Σ (Ĉ₁ − Ĉ₂)² / 2 has the noise. So neither measurement assumes a formula for the other.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from rhm_simulations.data.counts import Route, count_pairs, counter
from rhm_simulations.measure.means import Measured, mean_of
from rhm_simulations.measure.trials import each_place, each_trial
from rhm_simulations.seeds import derive_seed
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.support.inputs import Array
from rhm_theory.units import Place, Unit


def of_classes(
    source: Source, P: int, place: Place, replace: bool, route: Route, trials: int, seed: int
) -> tuple[Measured, Measured]:
    model = sizes_of(source)
    model.require_classes("The signal")
    counts = cache(lambda at: counter(model, P, at, replace, route))

    def estimate(grammar: AnyGrammar, trial: int, seed: int) -> Array:
        N = np.array([counts(at)(grammar, seed) for at in each_place(model, place, trial)])
        return np.asarray((N - N.sum(axis=2, keepdims=True) * model.prior) / P)

    return _measure(estimate, source, P, trials, seed)


def of_pairs(
    source: Source, P: int, first: int, second: int, unit: Unit, trials: int, seed: int
) -> tuple[Measured, Measured]:
    def estimate(grammar: AnyGrammar, _: int, seed: int) -> Array:
        return sample_covariance(grammar, P, seed, unit, first, second)[None]

    return _measure(estimate, source, P, trials, seed)


def sample_covariance(
    grammar: AnyGrammar, P: int, seed: int, unit: Unit, first: int, second: int
) -> Array:
    N = count_pairs(grammar, P, seed, unit, first, second).astype(float)
    return np.asarray((N - np.outer(N.sum(axis=1), N.sum(axis=0)) / P) / (P - 1))


def _measure(
    estimate: Callable[[AnyGrammar, int, int], Array],
    source: Source,
    P: int,
    trials: int,
    seed: int,
) -> tuple[Measured, Measured]:
    """`estimate` takes the seeds of a trial and of its data, and gives a table for each place."""
    signals, noises = [], []
    for grammar, data_seed in each_trial(source, trials, seed, P):
        a, b = (estimate(grammar, data_seed, derive_seed(data_seed, copy)) for copy in (1, 2))
        signals.append((a * b).sum() / len(a))
        noises.append(((a - b) ** 2).sum() / 2 / len(a))
    return mean_of(signals), mean_of(noises)

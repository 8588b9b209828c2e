"""Signal and noise, measured from pairs of independent training sets.

If Ĉ₁ and Ĉ₂ are unbiased and independent, Σ Ĉ₁ Ĉ₂ has the signal as its mean and
Σ (Ĉ₁ − Ĉ₂)² / 2 has the noise. So neither measurement assumes a formula for the other.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from rhm_simulations.data.counts import Route, count_pairs, counter
from rhm_simulations.measure.means import Measured, mean_of
from rhm_simulations.measure.trials import each_trial
from rhm_simulations.seeds import derive_seed
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.support.inputs import Array, whole_number
from rhm_theory.units import Place, Unit


class SignalAndNoise(NamedTuple):
    signal: Measured
    noise: Measured


def measure_correlation(
    source: Source,
    P: int,
    *,
    unit: Unit = "patch",
    position: int | Literal["summed"] = 0,
    level: int = 0,
    window: int | None = None,
    replace: bool = True,
    trials: int = 200,
    seed: int = 0,
    route: Route = "direct",
) -> SignalAndNoise:
    """Measure what `rhm_theory.signal` and `rhm_theory.noise` predict, with standard errors.

    Each trial draws two training sets of size P, and for a Model a fresh grammar.
    See `sample_counts` for `route`.
    """
    model = sizes_of(source)
    model.require_classes("The signal")
    counts, P = (
        counter(model, P, Place(unit, position, level, window), replace, route),
        whole_number("P", P),
    )

    def estimate(grammar: AnyGrammar, seed: int) -> Array:
        N = counts(grammar, seed)
        return np.asarray((N - N.sum(axis=1, keepdims=True) * model.prior) / P)

    return _measure(estimate, source, P, trials, seed)


def measure_pair_correlation(
    source: Source,
    P: int,
    first: int,
    second: int,
    *,
    unit: Unit = "token",
    trials: int = 200,
    seed: int = 0,
) -> SignalAndNoise:
    """Measure the signal and noise of `rhm_theory.pair_correlation` on sampled inputs."""
    P = whole_number("P", P, 2, 10**10)
    return _measure(
        lambda grammar, seed: sample_covariance(grammar, P, seed, unit, first, second),
        source,
        P,
        trials,
        seed,
    )


def sample_covariance(
    grammar: AnyGrammar, P: int, seed: int, unit: Unit, first: int, second: int
) -> Array:
    N = count_pairs(grammar, P, seed, unit, first, second).astype(float)
    return np.asarray((N - np.outer(N.sum(axis=1), N.sum(axis=0)) / P) / (P - 1))


def _measure(
    estimate: Callable[[AnyGrammar, int], Array],
    source: Source,
    P: int,
    trials: int,
    seed: int,
) -> SignalAndNoise:
    signals, noises = [], []
    for grammar, data_seed in each_trial(source, trials, seed, P):
        a, b = (estimate(grammar, derive_seed(data_seed, copy)) for copy in (1, 2))
        signals.append((a * b).sum())
        noises.append(((a - b) ** 2).sum() / 2)
    return SignalAndNoise(mean_of(signals), mean_of(noises))

"""The public measurements. Each joins a simulator to the formula that the simulator never sees."""

from functools import partial
from typing import NamedTuple

from rhm_simulations.data.counts import Route
from rhm_simulations.measure import correlations
from rhm_simulations.measure.means import Compared
from rhm_theory.exact.one_step import one_step_sensitivity
from rhm_theory.exact.pairs import pair_noise, pair_signal
from rhm_theory.exact.predictions import noise, signal
from rhm_theory.grammars.sources import Source
from rhm_theory.support.inputs import whole_number
from rhm_theory.units import Place, Position, Unit


class SignalAndNoise(NamedTuple):
    """Each has a `value` and a `stderr`, its `position`, and the `predicted` value there."""

    signal: Compared
    noise: Compared


def measure_correlation(
    source: Source,
    P: int,
    *,
    unit: Unit = "patch",
    position: Position = 0,
    level: int = 0,
    window: int | None = None,
    replace: bool = True,
    trials: int = 200,
    seed: int = 0,
    route: Route = "direct",
) -> SignalAndNoise:
    """Measure what `rhm_theory.signal` and `rhm_theory.noise` predict, with standard errors.

    Each trial draws two training sets of size P, and for a Model a fresh grammar.

    Parameters
    ----------
    position
        By default the first. None gives the mean over all, which is the default of `signal`. Each
        trial then takes every position or, where there are more than 16, that many at random.
    route
        As for `sample_counts`.

    Returns
    -------
    SignalAndNoise
        `signal` and `noise`, each with its `value`, `stderr`, `position` and `predicted` value.
    """
    P, place = whole_number("P", P), Place(unit, position, level, window)
    S, N = correlations.of_classes(source, P, place, replace, route, trials, seed)
    return SignalAndNoise(
        Compared.of(S, position, partial(signal, source, **place._asdict())),
        Compared.of(N, position, partial(noise, source, P, replace=replace, **place._asdict())),
    )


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
    """Measure the signal and noise of `rhm_theory.pair_correlation` on sampled inputs.

    The result is like that of `measure_correlation`.
    """
    P, pair = whole_number("P", P, 2, 10**10), (first, second)
    S, N = correlations.of_pairs(source, P, *pair, unit, trials, seed)
    return SignalAndNoise(
        Compared.of(S, pair, partial(pair_signal, source, *pair, unit)),
        Compared.of(N, pair, partial(pair_noise, source, P, *pair, unit)),
    )


def measure_one_step(
    source: Source,
    P: int,
    *,
    position: int | None = 0,
    replace: bool = True,
    trials: int = 200,
    width: int = 256,
    seed: int = 0,
) -> Compared:
    """Measure what `rhm_theory.one_step_sensitivity` predicts, by autograd.

    Each trial draws a training set's counts, a readout and, for a Model, a grammar. The result
    is the mean squared change of the hidden activations between two synonyms, over that between
    any two valid patches. It has a `value` and a `stderr`, its `position`, and the `predicted`
    value there. With `position` None both means are over positions, as in `measure_correlation`.
    The cost does not depend on P, which may be up to 10^15.
    """
    from rhm_simulations.measure.onestep import sensitivity_after_one_step

    place = Place("patch", position)
    found = sensitivity_after_one_step(source, P, place, replace, trials, width, seed)
    predict = partial(one_step_sensitivity, source, P, position=position, replace=replace)
    return Compared.of(found, position, predict)

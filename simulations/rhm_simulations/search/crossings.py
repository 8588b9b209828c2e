"""The one estimator of a threshold: each grammar's crossing, and their geometric mean."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rhm_simulations.search.bracket import Crossing
from rhm_theory.support.inputs import Array

RESAMPLES, _BATCH = 9999, 500
ENOUGH_GRAMMARS = 10
TOO_NARROW = (
    f"With fewer than {ENOUGH_GRAMMARS} grammars, such an interval is too narrow, and it never "
    "includes the error of interpolating between two sizes."
)
_CACHED_GRAMMARS = 64


class Combined(NamedTuple):
    """See `Threshold` for the fields."""

    threshold: float | None
    low: float | None = None
    high: float | None = None
    at_least: float | None = None
    at_most: float | None = None


def combined(crossings: Sequence[Crossing]) -> Combined:
    """A mean over only the grammars that crossed would be biased, so then there are just bounds."""
    mean = _geometric_mean([x.estimate for x in crossings])
    if mean is None:
        at_least = _geometric_mean([x.estimate or x.above for x in crossings])
        at_most = _geometric_mean([x.estimate or x.below for x in crossings])
        return Combined(None, at_least=at_least, at_most=at_most)
    if len(crossings) == 1:
        return Combined(mean, float(crossings[0].above or 0), float(crossings[0].below or 0))
    logs = np.log(np.array([x.estimate for x in crossings], float))
    low, high = np.exp(np.percentile(_resampled_means(logs), [2.5, 97.5])).tolist()
    return Combined(mean, low, high)


def _geometric_mean(values: Sequence[float | None]) -> float | None:
    known = [math.log(x) for x in values if x is not None]
    return math.exp(math.fsum(known) / len(known)) if values and len(known) == len(values) else None


def _resampled_means(logs: Array) -> Array:
    """The percentile bootstrap. A folder has many series, so small draws are made only once."""
    if len(logs) <= _CACHED_GRAMMARS:
        return np.asarray(_weights(len(logs)) @ logs)
    rng, sizes = np.random.default_rng(0), np.diff([*range(0, RESAMPLES, _BATCH), RESAMPLES])
    return np.concatenate(
        [logs[rng.integers(len(logs), size=(n, len(logs)))].mean(1) for n in sizes]
    )


@lru_cache(maxsize=16)
def _weights(count: int) -> Array:
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    cells = (draws + count * np.arange(RESAMPLES)[:, None]).ravel()
    return np.bincount(cells, minlength=draws.size).reshape(draws.shape) / count

"""The one estimator of a threshold: each grammar's crossing, and their geometric mean."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rhm_simulations.search.bracket import Crossing

INTERVAL = "t intervals of logarithms, widened to the mean bracketing sizes"
"""What the 95% interval is. The widening allows for an error of interpolation, which all grammars
may share. The benchmark `coverage` measures how often it holds the truth."""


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
    before, after = np.exp(np.log([(x.above or 0, x.below or 0) for x in crossings]).mean(axis=0))
    factor = t_factor([x.estimate or 0 for x in crossings])
    return Combined(mean, min(mean / factor, float(before)), max(mean * factor, float(after)))


def t_factor(sizes: Sequence[float]) -> float:
    """The factor on either side of a geometric mean that makes its 95% t interval."""
    from scipy.special import stdtrit

    stderr = np.log(sizes).std(ddof=1) / math.sqrt(len(sizes))
    return math.exp(stdtrit(len(sizes) - 1, 0.975) * stderr)


def _geometric_mean(values: Sequence[float | None]) -> float | None:
    known = [math.log(x) for x in values if x is not None]
    return math.exp(math.fsum(known) / len(known)) if values and len(known) == len(values) else None

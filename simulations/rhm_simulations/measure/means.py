"""Measured values, with their standard errors."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from rhm_theory.support.sampled import Sampled


class Measured(NamedTuple):
    """A value and its standard error, which is NaN if there was only one trial."""

    value: float
    stderr: float

    def __repr__(self) -> str:
        return f"Measured(value={self.value:.5g}, stderr={self.stderr:.2g})"


def mean_of(trials: ArrayLike) -> Measured:
    mean = Sampled.mean(trials)
    return Measured(float(mean), mean.stderr)


def ratio_of_means(numerators: ArrayLike, denominators: ArrayLike) -> Measured:
    """The ratio of two means over the same trials, with the delta method's standard error."""
    ratio = Sampled.ratio(numerators, denominators)
    return Measured(float(ratio) if math.isfinite(ratio) else math.nan, ratio.stderr)

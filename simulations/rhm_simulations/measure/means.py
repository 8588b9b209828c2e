"""Measured values, with their standard errors."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from rhm_theory.support.inputs import InputError
from rhm_theory.support.sampled import Sampled


class Measured(NamedTuple):
    """A value and its standard error, which is NaN if there was only one trial."""

    value: float
    stderr: float

    def __repr__(self) -> str:
        return f"Measured(value={self.value:.5g}, stderr={self.stderr:.2g})"


class Compared(Measured):
    """A `Measured` that knows where it was taken, and what the theory predicts there.

    Attributes
    ----------
    position
        As it was given: None for the mean over all, and both positions for a pair.
    """

    position: Any
    _predict: Callable[[], float]

    @classmethod
    def of(cls, measured: Measured, position: Any, predict: Callable[[], float]) -> "Compared":
        compared = cls(*measured)
        vars(compared).update(position=position, _predict=predict)
        return compared

    @cached_property
    def predicted(self) -> float:
        """The theory's value for the same arguments, or NaN where it has none."""
        try:
            return self._predict()
        except InputError:
            return math.nan

    def __repr__(self) -> str:
        if "position" not in vars(self):  # as after `_replace`
            return super().__repr__()
        more = f"position={self.position!r}, predicted={self.predicted:.5g}"
        return f"{super().__repr__()[:-1]}, {more})"


def mean_of(trials: ArrayLike) -> Measured:
    mean = Sampled.mean(trials)
    return Measured(float(mean), mean.stderr)


def ratio_of_means(numerators: ArrayLike, denominators: ArrayLike) -> Measured:
    """The ratio of two means over the same trials, with the delta method's standard error."""
    ratio = Sampled.ratio(numerators, denominators)
    return Measured(float(ratio) if math.isfinite(ratio) else math.nan, ratio.stderr)

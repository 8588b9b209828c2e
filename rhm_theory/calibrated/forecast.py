"""The default CNN's threshold, from a fit to measured ones."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from rhm_theory.calibrated.smoother import Smoother
from rhm_theory.exact.predictions import p_star, p_star_asymptotic, p_star_pooled
from rhm_theory.model import Model
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError

FIT_FILE = Path(__file__).with_name("fit.json")
RANGES = {
    "s": (2, 4),
    "L": (2, 5),
    "v": (3, 32),
    "m": (2, 20),
    "n_c": (2, 32),
    "n_c m^L": (50, 12_000),
    "P_max / (n_c m^L)": (4, math.inf),
}
"""The sizes at which the forecast was tested on models that it was not fitted to."""

_NORMAL_95 = 1.6448536269514722


@dataclass(frozen=True, repr=False)
class Forecast:
    """The outcome of `forecast`. It is calibrated, not derived.

    Attributes
    ----------
    threshold
        The expected size at which the default CNN's test error falls to 0.1 of chance.
    low, high
        A 90% interval for that threshold, as measured on about ten grammars.
    outside
        The sizes of the model that lie outside the tested range.
    """

    threshold: float
    low: float
    high: float
    outside: tuple[str, ...] = ()

    @property
    def extrapolated(self) -> bool:
        """Whether the model is outside the range in which the forecast was tested."""
        return bool(self.outside)

    def __repr__(self) -> str:
        kind = "calibrated, extrapolated" if self.outside else "calibrated"
        return f"Forecast({self.threshold:.4g}, 90% from {self.low:.4g} to {self.high:.4g}, {kind})"


def forecast(model: Sizes) -> Forecast:
    """The threshold of the default CNN, as the geometric mean over grammars.

    This is calibrated, not derived: threshold = √(P* P_pooled) × exp(g), where g is a smooth
    function fitted to measured thresholds. It holds for the quick protocol, the default width,
    and a test error of 0.1 of chance. The model needs equally likely rules, and one v, m and s.

    g is a Gaussian process with a Matérn-5/2 covariance, fitted by maximum likelihood. Its
    coordinates are ln v, ln m, ln L, ln P*, ln(P_pooled / P*) and f = m / v^(s−1), and its
    interval widens away from the measured models. No short formula is accurate enough: a linear g
    leaves an rms error of 0.29 in the logarithm, or 0.22 if L = 2 is fitted apart.

    The fit uses 172 models drawn at random, most of them small, each searched to a tolerance of
    1.2 on 3 to 16 grammars, and the 33 models of the claim `sample_complexity`.
    """
    if not isinstance(model, Model):
        raise InputError(
            "The forecast is for the random grammars of a Model, and not for one grammar or "
            "another family. Give a Model, such as an RHM's grammar.model."
        )
    if not has_forecast(model):
        raise InputError(
            "The forecast is calibrated only for equally likely rules, one v, m and s for all "
            "levels, no sparsity and a finite P*. Use the exact p_star, or measure the threshold."
        )
    mean, spread = _shipped().at(coordinates(model))
    sizes = (baseline(model) * math.exp(mean + z * spread) for z in (0, -_NORMAL_95, _NORMAL_95))
    threshold, low, high = sizes
    return Forecast(threshold, low, high, _outside(model))


def has_forecast(model: Sizes) -> bool:
    return isinstance(model, Model) and model.uniform and 0 < p_star(model) < 1e300


def baseline(model: Model) -> float:
    """Thresholds lie between the unpooled and the fully pooled size, times a factor."""
    return math.sqrt(p_star(model)) * math.sqrt(p_star_pooled(model))


def coordinates(model: Model) -> Array:
    """ln v, ln m, ln L, ln P*, ln(P_pooled / P*) and f = m / v^(s−1)."""
    level, size = model.levels[-1], p_star(model)
    logs = np.log([level.v, level.m, model.L, size, p_star_pooled(model) / size])
    return np.append(logs, level.m / level.v ** (level.s - 1))


def _outside(model: Model) -> tuple[str, ...]:
    level, law = model.levels[-1], p_star_asymptotic(model)
    room = round(10 ** min(model.log10_p_max - math.log10(law), 300), 6)
    sizes = (level.s, model.L, level.v, level.m, model.n_classes, law, room)
    ranges = zip(RANGES.items(), sizes, strict=True)
    return tuple(name for (name, (low, high)), size in ranges if not low <= size <= high)


@cache
def _shipped() -> Smoother:
    fit = json.loads(FIT_FILE.read_bytes())
    return Smoother(**{name: np.array(value) for name, value in fit.items()})  # type: ignore[arg-type]

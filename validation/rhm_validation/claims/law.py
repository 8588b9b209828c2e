"""Which law the trained CNN follows: n_c m^L, or P_pooled."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import t as student

import rhm_theory as rhm
from rhm_simulations import Learner
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.experiments import model_columns, thresholds
from rhm_validation.fits import line

PUBLISHED_FACTOR, POOLED_FACTOR = 2.3, 9.3
"""Geometric means of threshold / law over the 201 calibration and forecast models with L ≥ 3."""

MARGIN = 0.3
"""A series follows a law if the 95% interval of θ lies within this distance of that law's θ."""

FAMILY = "v = m = n_c"


@dataclass(frozen=True)
class Case:
    series: str
    model: rhm.Model
    grammars: int
    protocol: str = "quick"
    widening: int = 1
    """The width, in units of the protocol's default."""

    @property
    def learner(self) -> Learner:
        usual = Learner(protocol=self.protocol).resolved(self.model).width or 0
        return Learner(protocol=self.protocol, width=self.widening * usual)

    def search(self, seed: int) -> Search:
        """Runs of the family are dear, so its searches take short strides from a good guess."""
        if self.series.startswith(FAMILY):
            start = (6.1 if self.protocol == "paper" else 4.7) * rhm.p_star_pooled(self.model)
        else:
            start = rhm.forecast(self.model).threshold / 1.1
        return Search(
            self.model, self.learner, self.grammars, seed, tolerance=1.3, start=start, stride=1.25
        )


def _family(series: str, grammars: dict[int, int], protocol: str, widening: int = 1) -> list[Case]:
    return [
        Case(series, rhm.Model(v=v, m=v, L=3), count, protocol, widening)
        for v, count in grammars.items()
    ]


CASES = (
    *_family(FAMILY, {5: 10, 7: 8, 9: 6, 11: 4, 14: 2, 20: 2, 24: 2}, "quick"),
    *_family(f"{FAMILY}, paper", {5: 6, 7: 4, 9: 2, 12: 2}, "paper"),
    *_family(f"{FAMILY}, twice as wide", {5: 10, 7: 8, 9: 6, 11: 4, 14: 2}, "quick", 2),
    *(Case("n_c", rhm.Model(v=16, m=7, L=3, n_classes=n), 6) for n in (2, 4, 8, 16, 32)),
    *(
        Case("L", rhm.Model(v=12, m=6, L=L, n_classes=2), n)
        for L, n in enumerate((8, 8, 6, 4, 2), 2)
    ),
    *(Case("s", rhm.Model(v=12, m=6, s=s, L=3, n_classes=4), 6) for s in (2, 3, 4, 6)),
)


@dataclass(frozen=True)
class Settings:
    cases: Sequence[Case] = CASES
    seed: int = 2000


def predictions(cases: Sequence[Case]) -> pd.DataFrame:
    """What each law and the forecast expect of each case. It measures nothing."""
    rows = []
    for case in cases:
        forecast, pooled = rhm.forecast(case.model), rhm.p_star_pooled(case.model)
        rows.append(
            {
                "series": case.series,
                **model_columns(case.model),
                "protocol": case.protocol,
                "width": case.learner.width,
                "p_pooled": pooled,
                "by_published": PUBLISHED_FACTOR * rhm.p_star_asymptotic(case.model),
                "by_pooled": POOLED_FACTOR * pooled,
                "forecast": forecast.threshold,
                "low": forecast.low,
                "high": forecast.high,
            }
        )
    return pd.DataFrame(rows)


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cases = settings.cases
    found = thresholds(runner, [case.search(settings.seed) for case in cases])
    found = found.drop(columns=["learner", "note"])
    found = found.assign(grammars=[case.grammars for case in cases], device="cpu")
    expected = predictions(cases)
    return found.join(expected.drop(columns=found.columns, errors="ignore"))


def theta(rows: pd.DataFrame) -> tuple[float, float]:
    """θ in threshold ∝ (n_c m^L)^(1−θ) P_pooled^θ, and the half-width of its 95% interval.

    The published law is θ = 0 and the pooled one θ = 1. The error comes from the scatter of the
    models about the line, and so includes any bend in it.
    """
    rows, law = rows.dropna(subset="threshold"), rows["p_star_asymptotic"]
    law = law[rows.index]
    fit = line(np.log(rows["p_pooled"] / law), np.log(rows["threshold"] / law))
    return fit.slope, fit.slope_error * student.ppf(0.975, len(rows) - 2)


def outcomes(data: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Whether each series follows P_pooled. The first series, the family, decides the claim."""
    for series, rows in data.groupby("series", sort=False):
        value, reach = theta(rows)
        if math.isnan(reach) or abs(value - 1) - reach <= MARGIN < abs(value - 1) + reach:
            yield series, "undecided at these sizes"
        else:
            yield series, "holds" if abs(value - 1) <= MARGIN else "not supported"

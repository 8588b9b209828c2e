"""The threshold of the co-occurrence learner, against its own P* and against v m³."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.plots.drawing import Drawing
from rhm_validation.prose import listed, span
from rhm_validation.references import DERIVED, LATENTS
from rhm_validation.threshold_laws import draw_thresholds, exponent, following, threshold_grid
from rhm_validation.verdicts import Verdict, decisive

_SIZES = {12: (3, 6, 9), 24: (4, 6, 12, 18), 48: (4, 8, 12)}
MODELS = tuple(rhm.Model(v=v, m=m, L=3) for v, ms in _SIZES.items() for m in ms)
_CUBIC, _TOLERANCE = "v * m**3", 1.2


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    grammars: int = 5
    seed: int = 3000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    sizes = [rhm.p_star_cooccurrence(model) for model in settings.models]
    search: Any = {"grammars": settings.grammars, "seed": settings.seed, "tolerance": _TOLERANCE}
    found = threshold_grid(runner, settings.models, [sim.Learner("cooccurrence")], **search)
    # The error can fall so sharply that all grammars share one bracket, whose width then counts.
    bracket = found["threshold"] * np.log(_TOLERANCE) / np.sqrt(12)
    return found.assign(prediction=sizes, stderr=np.hypot(found["stderr"], bracket))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    between_laws = exponent(data, f"{_CUBIC} / prediction", over="prediction")
    name = "exponent of threshold / P* in v m³ / P*"
    yield decisive(between_laws.between(name, -np.inf, 0.5, prediction=0))
    yield exponent(data, "prediction").within("exponent of the threshold in P*", 1, 0.1)


def _panel(law: str, label: str, data: pd.DataFrame, ax: Axes) -> None:
    draw_thresholds(data, ax, law, (label, "measured threshold"), by="v", name="$v$={}", slope=1)


def findings(data: pd.DataFrame) -> str:
    laws = {
        "its own P\\*": "prediction",
        "v m²/(1 − f)": "v * m**2 / (1 - m / v**(s - 1))",
        "v m³": _CUBIC,
    }
    ratios = {name: data.eval(f"threshold / ({law})") for name, law in laws.items()}
    ranges = listed(f"{span(x, '.2f')} times {name}" for name, x in ratios.items())
    scatter = listed((np.log(x).std() for x in ratios.values()), ".2f")
    fit = exponent(data, "prediction")
    return (
        f"The thresholds are {ranges}. The standard deviations of the logarithms of those ratios "
        f"are {scatter}. The first two laws agree to leading order, so these models do not tell "
        f"them apart. The exponent of the threshold in its P\\* is {fit} ({fit.misfit}), where "
        "proportionality would give 1. The ratio is largest where m is small."
    )


CLAIM = Claim(
    name="cooccurrence",
    statement=(
        "The threshold of co-occurrence scales more like its own P*, about v m²/(1 − f), than "
        "like v m³."
    ),
    method=(
        "None of these models was used in designing the learner. The threshold over its P* is "
        "fitted as a power of v m³ / P*. The exponent is 0 if the threshold follows that P* and 1 "
        "if it follows v m³, and its 95% interval must lie below 1/2. If the threshold is also "
        "proportional to that P*, its exponent in it is within 0.1 of 1. The error bars include "
        "the resolution of the search."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Model(v=8, m=m, L=3) for m in (2, 4)], grammars=2),
    measure=measure,
    judge=judge,
    rivals={"the threshold is v m³": following(_CUBIC)},
    draw=lambda _: Drawing(
        {
            "own": partial(_panel, "prediction", "$P^*$ of co-occurrence"),
            "published": partial(_panel, _CUBIC, "$v\\,m^3$"),
        },
        columns=2,
    ),
    findings=findings,
    references=(DERIVED, LATENTS),
)

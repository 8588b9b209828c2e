"""The CNN's threshold over the exact P*: a constant at L = 2, and the gain of pooling beyond."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.fits import Line, power_law
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, SIZE_AXES, legend, log_axes, points
from rhm_validation.prose import plus_minus, span
from rhm_validation.references import DERIVED
from rhm_validation.verdicts import Verdict, between

_SIZES = (  # v, m, s, L, n_c
    *((7, 7, 2, 2, 2), (9, 7, 2, 2, 3), (11, 7, 2, 2, 5), (7, 6, 2, 2, 7), (9, 9, 2, 2, 9)),
    *((13, 7, 2, 2, 18), (5, 7, 3, 2, 2), (7, 9, 3, 2, 4), (9, 5, 3, 2, 11), (7, 5, 3, 2, 25)),
    *((9, 5, 2, 3, 2), (7, 3, 2, 3, 3), (11, 5, 2, 3, 5), (9, 3, 2, 3, 9), (13, 4, 2, 3, 19)),
    *((15, 3, 2, 3, 30), (7, 3, 2, 4, 2), (9, 4, 2, 4, 5), (11, 3, 2, 4, 14), (9, 3, 2, 5, 3)),
    *((7, 3, 2, 5, 10), (5, 5, 3, 3, 3), (7, 4, 3, 3, 13), (5, 3, 3, 4, 6)),
)
MODELS = tuple(rhm.Model(v=v, m=m, s=s, L=L, n_classes=n_c) for v, m, s, L, n_c in _SIZES)
_EARLIER_CONSTANT = 2.58


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    grammars: int = 6
    seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    searches = [
        Search(x, sim.Learner(), settings.grammars, settings.seed, tolerance=1.2)
        for x in settings.models
    ]
    positions = [x.levels[-1].nodes for x in settings.models]
    return thresholds(runner, searches).assign(positions=positions)


def _ratios(data: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The models with two levels, and the deeper ones."""
    ratio, error = (data[name] / data["p_star"] for name in ("threshold", "stderr"))
    rows = data.assign(ratio=ratio, error=error, pooled=data["n_classes"] * data["positions"])
    return rows[rows["L"] == 2], rows[rows["L"] > 2]


def _exponent(rows: pd.DataFrame, size: str) -> Line:
    return power_law(rows[size], rows["ratio"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    two, deep = _ratios(data)
    yield between("models without a threshold", data["threshold"].isna().sum(), 0, 0, prediction=0)
    if len(two) > 2:
        logs, fit = np.log(two["ratio"]), _exponent(two, "n_classes")
        low, high = _EARLIER_CONSTANT / 1.15, _EARLIER_CONSTANT * 1.15
        yield between("L = 2: threshold / P*", math.exp(logs.mean()), low, high)
        yield between("L = 2: scatter of ln(threshold / P*)", logs.std(), high=0.12)
        name = "L = 2: exponent of threshold / P* in n_c"
        yield between(name, fit.slope, -0.1, 0.1, prediction=0, stderr=fit.slope_error)
    if len(deep) > 2:
        fit, name = (
            _exponent(deep, "pooled"),
            "L ≥ 3: exponent of threshold / P* in n_c × positions",
        )
        yield between(name, fit.slope, -0.65, -0.35, prediction=-0.5, stderr=fit.slope_error)


def _deep(data: pd.DataFrame, ax: Axes) -> None:
    deep = _ratios(data)[1]
    for k, (L, rows) in enumerate(deep.groupby("L"), 1):
        points(ax, rows["pooled"], rows["ratio"], rows["error"], k, f"$L$ = {L:g}")
    factor = np.exp(np.log(deep["ratio"] * deep["pooled"] ** 0.5).mean())
    ends = np.array([deep["pooled"].min(), deep["pooled"].max()], float)
    ax.plot(ends, factor / np.sqrt(ends), color="black", label="slope −1/2, height fitted")
    log_axes(ax, "$n_c$ × positions", "threshold / $P^*$")
    legend(ax)


def _two(data: pd.DataFrame, ax: Axes) -> None:
    two = _ratios(data)[0]
    points(ax, two["n_classes"], two["ratio"], two["error"], 0, "$L$ = 2")
    ax.axhline(_EARLIER_CONSTANT, color=GREY, ls="--", lw=0.8, label="earlier models")
    log_axes(ax, SIZE_AXES["n_classes"], "threshold / $P^*$", log_y=False)
    ax.set_ylim(0, max(4, ax.get_ylim()[1]))
    legend(ax)


def findings(data: pd.DataFrame) -> str:
    two, deep = _ratios(data)
    logs, fit = np.log(two["ratio"]), _exponent(deep, "pooled")
    left = np.log(deep["ratio"]) - fit.intercept - fit.slope * np.log(deep["pooled"])
    return (
        f"The {len(two)} models with L = 2 have thresholds of {math.exp(logs.mean()):.2f} P*, with "
        f"a scatter of {logs.std():.2f} in the logarithm, of which the measurements' own noise is "
        f"{math.sqrt(((two['error'] / two['ratio']) ** 2).mean()):.2f}. The {len(deep)} deeper "
        "models have "
        f"thresholds from {span(deep['ratio'])} P*. Their exponent in n_c × positions is "
        f"{plus_minus(fit.slope, fit.slope_error)}, and the scatter around that line is "
        f"{left.std(ddof=2):.2f}."
    )


CLAIM = Claim(
    name="prefactor",
    statement="A CNN's threshold is a constant times P* at L = 2, and gains by pooling at L ≥ 3.",
    method=(
        "Both forms, and the constant 2.58, were calibrated on other models. They are tested "
        "here on new models and grammars, with m ≥ 3. At L = 2, threshold / P* must be within 15% "
        "of that constant, with a scatter of at most 0.12 and no trend in n_c. At L ≥ 3 it must "
        "fall as (n_c × positions)^(−1/2), as P_pooled / P* does, to within 0.15 in the exponent."
    ),
    settings=Settings(),
    tiny=Settings(
        models=[rhm.Model(v=6, m=m, L=L, n_classes=2) for m, L in ((5, 2), (2, 3))], grammars=2
    ),
    measure=measure,
    judge=judge,
    rivals={
        "every threshold is 2.58 P*": lambda data: data.assign(threshold=2.58 * data["p_star"]),
        "pooling also helps at L = 2": lambda data: data.assign(
            threshold=10 * data["p_star"] / np.sqrt(data["n_classes"] * data["positions"])
        ),
    },
    draw=lambda _: Drawing({"deep": _deep, "two levels": _two}, columns=2, height=2.3),
    findings=findings,
    references=(DERIVED,),
    protocol="quick",
)

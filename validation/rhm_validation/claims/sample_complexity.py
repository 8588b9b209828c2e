"""CNN thresholds against n_c m^L, and their ratio to it as each size varies alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import mean_of
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.calibration.series import SERIES
from rhm_validation.claim import Claim
from rhm_validation.claims.learning_curves import judge_law
from rhm_validation.experiments import label, thresholds
from rhm_validation.fits import power_law
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import (
    GREY,
    LAW,
    SIZE_AXES,
    literal,
    points,
)
from rhm_validation.prose import markdown_table, span
from rhm_validation.verdicts import Verdict, between


@dataclass(frozen=True)
class Settings:
    series: Mapping[str, Sequence[rhm.Model]] = field(default_factory=SERIES.copy)
    grammars: int = 3


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    members = [(name, model) for name, models in settings.series.items() for model in models]
    models = dict.fromkeys(model for _, model in members)
    found = thresholds(
        runner, [Search(x, sim.Learner(), settings.grammars, tolerance=1.2) for x in models]
    )
    rows = [(name, getattr(model, name, model.v), label(model)) for name, model in members]
    return pd.DataFrame(rows, columns=["series", "value", "model"]).merge(found, on="model")


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    found = data.drop_duplicates("model")
    yield between("models without a threshold", found["threshold"].isna().sum(), 0, 0, prediction=0)
    yield from judge_law(found)
    for name, scale in (("(n_c m^L)", "p_star_asymptotic"), ("P*", "p_star")):
        mean, error = mean_of(np.log(found["threshold"] / found[scale]).dropna())
        ratio = math.exp(mean)
        yield between(f"common ratio: threshold / {name}", ratio, 0.5, 10, stderr=ratio * error)


_SERIES_AXES = {**SIZE_AXES, "m = v": "$m = v$"}


def _law(data: pd.DataFrame, ax: Axes) -> None:
    found = data.drop_duplicates("model")
    panels.thresholds(data, ax, "p_star_asymptotic", by="series")
    panels.common_ratio(found, ax, "p_star_asymptotic")
    fit = power_law(found["p_star_asymptotic"], found["threshold"])
    ends, factor = found["p_star_asymptotic"].agg(["min", "max"]), np.exp(fit.intercept)
    name = f"fit: {factor:.1f} ({LAW})$^{{{fit.slope:.2f}}}$"
    ax.plot(ends, factor * ends**fit.slope, color=GREY, ls="-.", lw=0.8, label=name)
    handles, labels = ax.get_legend_handles_labels()
    ax.legend(handles, [_SERIES_AXES.get(text, text) for text in labels])


def _ratio(data: pd.DataFrame, ax: Axes, *, series: str, k: int) -> None:
    """The ratio to the law along one series. Only a table with the column L joins its points."""
    rows = data[data["series"] == series]
    parts = list(rows.groupby("L")) if "L" in rows and series != "L" else [(None, rows)]
    for L, part in parts:
        ratio, error = (part[x] / part["p_star_asymptotic"] for x in ("threshold", "stderr"))
        points(ax, part["value"], ratio, error, k, ls=":" if "L" in rows else "")
        if len(parts) > 1:
            end = part["value"].iloc[-1], ratio.iloc[-1]
            look: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": "small"}
            ax.annotate(f"$L={L:g}$", end, (3, -9), **look)
    highest = ((data["threshold"] + data["stderr"]) / data["p_star_asymptotic"]).max()
    ax.set(xlabel=_SERIES_AXES.get(series, literal(series)), ylabel=f"threshold / ({LAW})")
    ax.set_ylim(0, 1.05 * highest if math.isfinite(highest) else None)
    ax.locator_params(integer=True, nbins=4)


def draw(data: pd.DataFrame) -> Drawing:
    names = list(data["series"].unique())
    ratios = {name: partial(_ratio, series=name, k=k) for k, name in enumerate(names)}
    pairs = zip_longest(names[::2], names[1::2], fillvalue=".")
    mosaic = [["law", "law", *pair] for pair in pairs]
    height = max(1.45, 2.6 / len(mosaic))
    return Drawing({"law": _law, **ratios}, columns=2, height=height, mosaic=mosaic)


def findings(data: pd.DataFrame) -> str:
    found = data.drop_duplicates("model")
    law, threshold = found["p_star_asymptotic"], found["threshold"]
    fit, t = power_law(law, threshold), scipy.stats.t.ppf(0.975, len(found) - 2)

    def row(name: str, value: float, error: float, shown: Any = np.exp) -> list[str]:
        return [
            name,
            f"{shown(value):.2f}",
            span(shown([value - t * error, value + t * error]), ".2f"),
        ]

    rows = [
        row("Exponent of the threshold in n_c m^L", fit.slope, fit.slope_error, np.array),
        row("Prefactor, at that exponent", fit.intercept, fit.intercept_error),
        row("Threshold / (n_c m^L), geometric mean", *mean_of(np.log(threshold / law))),
        row("Threshold / exact P*, geometric mean", *mean_of(np.log(threshold / found["p_star"]))),
    ]
    full = data[data["series"] == "m = v"]
    along = (full["threshold"] / full["p_star_asymptotic"]).groupby(full["L"])
    return f"""\
There are {len(found)} models over {np.log10(law.max() / law.min()):.1f} decades. Of their
{found["runs"].sum()} runs, {(found["runs"] - found["unconverged"]).sum()} converged.
The small panels vary one size at a time, except the last, which follows m = v = n_c at
three depths.

{markdown_table(["Fit", "Value", "95% interval"], rows)}

Since m^L = d^(ln m / ln s), that is polynomial in d, and every threshold is from
{span(threshold / law)} times n_c m^L. But the ratio is no constant. Along m = v it is
{span(along.get_group(2))} at L = 2, and falls from {along.first()[3]:.1f} to {along.last()[3]:.1f}
at L = 3. It also falls with n_c. The exact P* does not tighten the ratio. Much of the drift is the
gain from [pooling classes and positions](#prefactor), and a part comes from the
[protocol](performance.md#protocols)."""


CLAIM = Claim(
    name="sample_complexity",
    statement="Deep CNNs need about n_c m^L samples, which is polynomial in the input dimension.",
    method=(
        "The matched CNN's threshold is found as v, m, n_c, s and L are varied one at a time from "
        "a base model, and along the family m = v = n_c. A power law is fitted to all the "
        "thresholds."
    ),
    settings=Settings(),
    tiny=Settings(series={"m": [rhm.Model(v=6, m=m, L=3) for m in (2, 3)]}, grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the threshold grows as the square of n_c m^L": lambda data: data.assign(
            threshold=data["p_star_asymptotic"] ** 2 / 500
        ),
        "the threshold is 100 n_c m^L": lambda data: data.assign(
            threshold=100 * data["p_star_asymptotic"]
        ),
    },
    draw=draw,
    findings=findings,
    protocol="quick",
)

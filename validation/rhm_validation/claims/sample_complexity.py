"""CNN thresholds against n_c m^L, and their ratio to it as each size varies alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.calibration.series import SERIES
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, thresholds
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, LAW, SIZE_AXES, literal, points
from rhm_validation.prose import span
from rhm_validation.threshold_laws import draw_thresholds, exponent, following
from rhm_validation.verdicts import Verdict, between, decisive

_LAW, _RATIO = "p_star_asymptotic", f"threshold / ({LAW})"
_SERIES_AXES = {**SIZE_AXES, "m = v": "$m = v$"}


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


def _logs(data: pd.DataFrame, law: str = _LAW) -> pd.Series:
    """ln(threshold / law), once for each model."""
    found = data.drop_duplicates("model")
    return pd.Series(np.log(found["threshold"] / found[law]))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    logs, fit = _logs(data), exponent(data.drop_duplicates("model"), _LAW)
    furthest = math.exp((logs - logs.mean()).abs().max(skipna=False))
    yield decisive(between("largest factor from the common ratio", furthest, high=2, prediction=1))
    yield between("common ratio: threshold / (n_c m^L)", math.exp(logs.mean()), 0.5, 10)
    yield fit.within("exponent of the threshold in n_c m^L", 1, 0.25)


def _law(data: pd.DataFrame, ax: Axes) -> None:
    common = math.exp(_logs(data).mean())
    ax.axhline(common / 2, color=GREY, ls="--", label="a factor 2 from the mean")
    ax.axhline(common * 2, color=GREY, ls="--")
    draw_thresholds(data, ax, _LAW, (LAW, _RATIO), over=_LAW, by="series", mfc="none")
    ax.set_ylim(bottom=ax.get_ylim()[0] / 1.5)  # room for the legend
    handles, labels = ax.get_legend_handles_labels()
    ax.legend(handles, [_SERIES_AXES.get(x, x) for x in labels], loc="lower left")


def _ratio(data: pd.DataFrame, ax: Axes, *, series: str, k: int) -> None:
    """The ratio to the law along one series. Only a table with the column L joins its points."""
    rows = data[data["series"] == series]
    parts = list(rows.groupby("L")) if "L" in rows and series != "L" else [(None, rows)]
    for L, part in parts:
        ratio, error = (part[x] / part[_LAW] for x in ("threshold", "stderr"))
        points(ax, part["value"], ratio, error, k, ls=":" if "L" in rows else "")
        if len(parts) > 1:
            end = part["value"].iloc[-1], ratio.iloc[-1]
            look: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": "small"}
            ax.annotate(f"$L={L:g}$", end, (3, -9), **look)
    highest = ((data["threshold"] + data["stderr"]) / data[_LAW]).max()
    ax.set(xlabel=_SERIES_AXES.get(series, literal(series)), ylabel=_RATIO)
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
    found, logs = data.drop_duplicates("model"), _logs(data)
    fit, worst = exponent(found, _LAW), found.loc[(logs - logs.mean()).abs().idxmax()]
    return f"""\
Over {np.log10(found[_LAW].max() / found[_LAW].min()):.1f} decades, the {len(found)} thresholds are
from {span(np.exp(logs))} times n_c m^L, with a geometric mean of {math.exp(logs.mean()):.2f}. So
n_c m^L gives their order of magnitude, and as m^L = d^(ln m / ln s), that is polynomial in the
input dimension d. But the ratio is no constant. It misses the criterion narrowly, at
{worst["model"]}, where its own error is {worst["stderr"] / worst["threshold"]:.0%}. The best power
of n_c m^L is {fit}, and that line misses the points too ({fit.misfit}). The scatter of the ratio's
logarithm is {logs.std():.2f}, and with the exact P* in place of n_c m^L it is
{_logs(data, "p_star").std():.2f}. The claim [`law`](#law) follows the drift to larger models."""


CLAIM = Claim(
    name="sample_complexity",
    statement="A CNN's threshold is one constant times n_c m^L, to within a factor 2.",
    method=(
        "The matched CNN's threshold is found as v, m, n_c, s and L are varied one at a time from "
        "a base model, and along the family m = v = n_c at three depths. Every model's ratio to "
        "n_c m^L must be within a factor 2 of their geometric mean."
    ),
    settings=Settings(),
    tiny=Settings(series={"m": [rhm.Model(v=6, m=m, L=3) for m in (2, 3)]}, grammars=2),
    measure=measure,
    judge=judge,
    ideal=following(f"2.3 * {_LAW}"),
    rivals={
        "the threshold follows P_pooled": following(
            "13 * p_star / ((n_classes - 1) * s**(L - 1))**0.5"
        ),
        "the threshold grows as the square of n_c m^L": following(f"{_LAW}**2 / 500"),
    },
    draw=draw,
    findings=findings,
    protocol="quick",
)

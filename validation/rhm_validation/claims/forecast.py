"""The calibrated forecast against thresholds that it was not fitted to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.calibration.draw import Draw, drawn, known_models, measured
from rhm_validation.claim import Claim
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, LAW, legend, log_axes, points
from rhm_validation.prose import markdown_table, span
from rhm_validation.references import DERIVED
from rhm_validation.threshold_laws import rms_miss
from rhm_validation.verdicts import Verdict, between, decisive

_RMS = 0.12


@dataclass(frozen=True)
class Settings:
    draws: Sequence[Draw] = (
        Draw(30, 100),
        Draw(5, 101, 800, 10_000, 1.5e9),
        Draw(5, 102, 4000, 100_000, 4e10),
    )
    device: str = "cpu"


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    models = drawn(settings.draws, known_models())
    forecasts = [(x.threshold, x.low, x.high) for x in map(rhm.forecast, models)]
    return measured(runner, models, settings.device).join(
        pd.DataFrame(forecasts, columns=["forecast", "low", "high"])
    )


def _covered(data: pd.DataFrame) -> pd.Series:
    return data["threshold"].between(data["low"], data["high"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    yield decisive(
        between("rms of ln(threshold / forecast)", rms_miss(data, "forecast"), high=_RMS)
    )
    yield between("share inside the 90% interval", _covered(data).mean(), low=0.8, prediction=0.9)


def _sizes(data: pd.DataFrame, ax: Axes) -> None:
    for k, (L, rows) in enumerate(data.groupby("L")):
        points(ax, rows["forecast"], rows["threshold"], rows["stderr"], k, f"$L$ = {L:g}")
    ends = [data["forecast"].min() / 1.3, data["forecast"].max() * 1.3]
    ax.plot(ends, ends, color="black", lw=0.8, label="threshold = forecast")
    log_axes(ax, "forecast (calibrated)", "measured threshold")
    legend(ax)


def _ratios(data: pd.DataFrame, ax: Axes) -> None:
    x, law = data["forecast"], data["threshold"] / data["p_star_asymptotic"]
    ax.vlines(x, data["low"] / x, data["high"] / x, color="0.85", lw=2.5, label="90% interval")
    ax.plot(x, law / np.exp(np.log(law).mean()), "x", color=GREY, label=f"a constant times {LAW}")
    points(ax, x, data["threshold"] / x, None, 0, "the forecast")
    ax.axhline(1, color="black", lw=0.5)
    log_axes(ax, "forecast (calibrated)", "threshold / prediction")
    legend(ax)


def _misses(rows: pd.DataFrame) -> pd.Series:
    return np.log(rows["threshold"] / rows["forecast"]).abs()


def findings(data: pd.DataFrame) -> str:
    law, exact = (
        np.log(data["threshold"] / data[x]).std() for x in ("p_star_asymptotic", "p_star")
    )
    noise = math.sqrt(((data["stderr"] / data["threshold"]) ** 2).mean())
    names = ["n_c m^L up to 300", "n_c m^L from 300 to 3000", "n_c m^L above 3000"]
    sizes = pd.cut(data["p_star_asymptotic"], [0, 300, 3000, math.inf], labels=names)
    groups = [*data.groupby("L = " + data["L"].astype(str)), *data.groupby(sizes, observed=True)]
    table = markdown_table(
        ["Models", "Number", "rms error", "Largest error", "Inside the 90% interval"],
        (
            [
                name,
                f"{len(x)}",
                f"{rms_miss(x, 'forecast'):.2f}",
                f"{_misses(x).max():.2f}",
                f"{_covered(x).sum()}",
            ]
            for name, x in groups
        ),
    )
    return (
        f"On {len(data)} models with n_c m^L from {span(data['p_star_asymptotic'], ',.0f')}, the "
        f"rms of ln(threshold / forecast) is {rms_miss(data, 'forecast'):.3f}. That is no bound: "
        f"{(_misses(data) > _RMS).sum()} models miss by more than {_RMS}, and the worst is "
        f"{data['model'][_misses(data).idxmax()]}. That one model accounts for most of the excess "
        f"in the deepest and the largest groups. The measurements' own noise is {noise:.3f}. The "
        f"best constant times n_c m^L leaves {law:.2f}, and times P* {exact:.2f}. A model "
        "beyond the sizes tested here is marked as extrapolated, and [`law`](#law) tries the "
        f"forecast on larger ones.\n\n{table}"
    )


def _from_the_law(data: pd.DataFrame) -> pd.DataFrame:
    law = data["p_star_asymptotic"]
    return data.assign(forecast=law * np.exp(np.log(data["threshold"] / law).mean()))


CLAIM = Claim(
    name="forecast",
    statement=f"The CNN's forecast threshold has an rms error below {_RMS} in the logarithm.",
    method=(
        "The forecast is fitted to measured thresholds, not derived. These models were drawn and "
        "measured after that fit was frozen, and none is among those that it was fitted to. The "
        "rms of ln(threshold / forecast) over all of them decides. The 90% interval should also "
        "cover at least 80% of the thresholds."
    ),
    settings=Settings(),
    tiny=Settings([Draw(2, 0, 50, 70, 6e5)]),
    measure=measure,
    judge=judge,
    rivals={
        "the forecast is no better than a constant times n_c m^L": _from_the_law,
        "the interval is only 2% wide": lambda data: data.assign(
            low=0.99 * data["forecast"], high=1.01 * data["forecast"]
        ),
    },
    draw=lambda _: Drawing({"sizes": _sizes, "ratios": _ratios}, columns=2, height=2.5),
    findings=findings,
    references=(DERIVED,),
    protocol="quick",
)

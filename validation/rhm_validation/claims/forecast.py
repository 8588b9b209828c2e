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
from rhm_validation.prose import span
from rhm_validation.references import DERIVED
from rhm_validation.verdicts import Verdict, between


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


def _rms(data: pd.DataFrame) -> float:
    return math.sqrt((np.log(data["threshold"] / data["forecast"]) ** 2).mean(skipna=False))


def _covered(data: pd.DataFrame) -> pd.Series:
    return data["threshold"].between(data["low"], data["high"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    yield between("rms of ln(threshold / forecast)", _rms(data), high=0.12)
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


def findings(data: pd.DataFrame) -> str:
    law, exact = (
        np.log(data["threshold"] / data[x]).std() for x in ("p_star_asymptotic", "p_star")
    )
    noise = math.sqrt(((data["stderr"] / data["threshold"]) ** 2).mean())
    return (
        f"On {len(data)} models with n_c m^L from {span(data['p_star_asymptotic'], ',.0f')}, the "
        f"rms of ln(threshold / forecast) is {_rms(data):.3f}, and {_covered(data).sum()} "
        f"thresholds are inside their interval. The measurements' own noise is {noise:.3f}. The "
        f"best constant times n_c m^L leaves {law:.2f}, and the best constant times P* {exact:.2f}."
    )


def _from_the_law(data: pd.DataFrame) -> pd.DataFrame:
    law = data["p_star_asymptotic"]
    return data.assign(forecast=law * np.exp(np.log(data["threshold"] / law).mean()))


CLAIM = Claim(
    name="forecast",
    statement="The calibrated forecast gives the default CNN's threshold to 12%.",
    method=(
        "The forecast is fitted to measured thresholds, not derived. These models were drawn and "
        "measured after that fit was frozen, and none is among those that it was fitted to. The "
        "rms of ln(threshold / forecast) must be at most 0.12, and the 90% interval must cover at "
        "least 80% of the thresholds."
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

"""Signal and noise against P."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import Source
from rhm_validation.claim import Claim
from rhm_validation.experiments import exactly_known, label, measured, sizes_around
from rhm_validation.fits import power_law
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, P_AXIS, colour, legend, log_axes, model_text, points
from rhm_validation.prose import listed, plus_minus
from rhm_validation.verdicts import SIGMAS, Verdict, every, skipped, within_error

MODELS = (
    rhm.Model(v=16, m=4, L=2),
    rhm.Model(v=16, m=4, L=3),
    rhm.Model(v=16, m=8, L=3),
    rhm.Model(v=16, m=8, L=4),
)
RATIOS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


def signal_and_noise(
    source: Source, P: int, trials: int, seed: int, **place: Any
) -> dict[str, Any]:
    signal, noise = sim.measure_correlation(source, P, trials=trials, seed=seed, **place)
    names = ("signal", "signal_stderr", "noise", "noise_stderr")
    return dict(zip(names, (*signal, *noise), strict=True))


SIGNAL_AND_NOISE = Measurement("rhm_validation.checks.crossing.signal_and_noise", signal_and_noise)


@dataclass(frozen=True)
class Settings:
    models: Sequence[Source] = MODELS
    ratios: Sequence[float] = RATIOS
    trials: int = 400
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    calls = []
    for source, name in (exactly_known(x, settings.seed) for x in settings.models):
        p_star = rhm.p_star(source, position=0)
        for P in sizes_around(source, settings.ratios):
            calls.append(
                {
                    "source": source,
                    "P": P,
                    "trials": settings.trials,
                    "seed": settings.seed + settings.trials * len(rows),
                }
            )
            rows.append(
                {
                    "model": name,
                    "p_star": p_star,
                    "P": P,
                    "predicted_signal": rhm.signal(source, position=0),
                    "predicted_noise": rhm.noise(source, P, position=0),
                }
            )
    found = measured(runner, SIGNAL_AND_NOISE, calls, "Signal and noise")
    return pd.DataFrame(rows).join(pd.DataFrame(found))


def judge(data: pd.DataFrame) -> list[Verdict]:
    return every("signals, noises and crossings that miss their exact values", [*_each(data)])


def _each(data: pd.DataFrame) -> Iterator[Verdict]:
    for model, rows in data.groupby("model", sort=False):
        last = rows.iloc[-1]
        for name in ("signal", "noise"):
            values = last[f"predicted_{name}"], last[name], last[f"{name}_stderr"]
            yield within_error(f"{model}: {name} at P = {last['P']:,}", *values)
        fit = power_law(rows["P"], rows["noise"], rows["noise_stderr"])
        yield within_error(f"{model}: exponent of the noise", -1, fit.slope, fit.slope_error)
        if math.isfinite(last["p_star"]):
            yield within_error(f"{model}: crossing", last["p_star"], *measured_crossing(rows))
        else:
            yield skipped(f"{model}: crossing", "the signal is zero")


def measured_crossing(rows: pd.DataFrame) -> tuple[float, float]:
    """The crossing and its standard error. The signal is the one measured at the largest P."""
    signal, signal_error = rows.iloc[-1][["signal", "signal_stderr"]]
    if signal <= 0:
        return math.nan, math.nan
    fit = power_law(rows["P"], rows["noise"], rows["noise_stderr"])
    P = math.exp((math.log(signal) - fit.intercept) / fit.slope)
    noise_error = power_law(rows["P"] / P, rows["noise"], rows["noise_stderr"]).intercept_error
    return P, P * math.hypot(signal_error / signal, noise_error) / abs(fit.slope)


def _signal_and_noise(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows) in enumerate(data.groupby("model", sort=False)):
        ax.plot(rows["P"], rows["predicted_signal"], color=colour(k))
        ax.plot(rows["P"], rows["predicted_noise"], color=colour(k), ls="--", lw=0.8)
        points(ax, rows["P"], rows["signal"], rows["signal_stderr"], k, model_text(model))
        points(ax, rows["P"], rows["noise"], rows["noise_stderr"], k, mfc="none")
        ax.plot(rows["p_star"].iloc[0], rows["predicted_signal"].iloc[0], "ko", mfc="none", ms=9)
    ax.plot([], [], color=GREY, label="signal (filled)")
    ax.plot([], [], color=GREY, ls="--", label="noise (open)")
    ax.plot([], [], "ko", mfc="none", ms=7, label="exact $P^*$")
    log_axes(ax, P_AXIS, "patch signal and noise")
    ax.set_ylim(bottom=data["predicted_noise"].min() / 3)
    legend(ax, below=True, columns=2)


def _at_the_law(data: pd.DataFrame) -> pd.DataFrame:
    law = data["model"].map({label(x): rhm.p_star_asymptotic(x) for x in MODELS})
    return data.assign(signal=data["signal"] * data["p_star"] / law)


def findings(data: pd.DataFrame) -> str:
    models = [rows for _, rows in data.groupby("model", sort=False)]
    slopes = [power_law(x["P"], x["noise"], x["noise_stderr"]).slope for x in models]
    found = listed(plus_minus(*measured_crossing(x), ",.0f") for x in models)
    pairs = ((measured_crossing(x), x["p_star"].iloc[0]) for x in models)
    gaps = [abs(value - exact) / stderr for (value, stderr), exact in pairs]
    return (
        f"The exponent of the noise is within {max(abs(x + 1) for x in slopes):.4f} of −1. The "
        f"measured crossings are {found}"
        f", against the exact {listed((x['p_star'].iloc[0] for x in models), ',.0f')}. The "
        f"furthest is {max(gaps):.1f} standard errors off, where {SIGMAS} would fail."
    )


CLAIM = Claim(
    name="crossing",
    statement="The noise falls as 1/P, and meets the signal at P*.",
    method=(
        "Signal and noise are measured from pairs of independent training sets, on fresh "
        "grammars. The measured crossing is where a power law fitted to the noise meets the "
        "measured signal."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=4, m=2, L=2)], trials=20),
    measure=measure,
    judge=judge,
    rivals={
        "they meet at n_c m^L, the leading order of P*": _at_the_law,
        "P* is 10% off": lambda data: data.assign(p_star=1.1 * data["p_star"]),
        "the noise falls as 1/√P": lambda data: data.assign(
            noise=data["noise"] * (data["P"] / data["p_star"]) ** 0.5
        ),
    },
    draw=one_panel(_signal_and_noise, height=3.4),
    findings=findings,
    takes_grammars=True,
)

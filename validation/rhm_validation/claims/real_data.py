"""P* for 10 classes and 3 levels, against the number of synonyms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.claims import crossing
from rhm_validation.experiments import label
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import LAW, colour, legend, log_axes, points
from rhm_validation.prose import span
from rhm_validation.verdicts import Verdict, every, within_error


@dataclass(frozen=True)
class Settings:
    synonyms: Sequence[int] = (5, 7, 10, 14, 20)
    v: int = 32
    trials: int = 200
    seed: int = 100_000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    models = {m: rhm.Model(v=settings.v, m=m, L=3, n_classes=10) for m in settings.synonyms}
    asked = crossing.Settings([*models.values()], (0.1, 1, 10, 100), settings.trials, settings.seed)
    data = crossing.measure(runner, asked)
    rows = [
        (
            settings.v,
            m,
            rhm.p_star_asymptotic(x),
            rhm.p_star(x),
            *crossing.measured_crossing(data[data["model"] == label(x)]),
        )
        for m, x in models.items()
    ]
    return pd.DataFrame(
        rows, columns=["v", "m", "p_star_asymptotic", "p_star", "crossing", "stderr"]
    )


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    rows = [
        within_error(f"m = {x.m}: crossing", x.p_star, x.crossing, x.stderr)
        for x in data.itertuples()
    ]
    yield from every("crossings that miss the exact P*", rows)


def _crossings(data: pd.DataFrame, ax: Axes) -> None:
    ax.plot(data["m"], data["p_star_asymptotic"], color="black", ls="--", label=LAW)
    name = f"exact $P^*$ at $v$ = {data['v'].iloc[0]}"
    ax.plot(data["m"], data["p_star"], color=colour(0), label=name)
    points(ax, data["m"], data["crossing"], data["stderr"], 1, "measured crossing")
    log_axes(ax, "synonyms $m$", "$P^*$")
    ax.set_xticks(data["m"])
    legend(ax, title="$n_c = 10$, $L = 3$, $s = 2$")


def findings(data: pd.DataFrame) -> str:
    law = span(data["p_star_asymptotic"], ",.0f")
    gap = (data["crossing"] / data["p_star"] - 1).abs().max()
    return (
        f"With {span(data['m'], 'd')} synonyms, n_c m^L is {law}, which is the size of common "
        f"image data sets. At v = {data['v'].iloc[0]} the exact P* is "
        f"{span(data['p_star'], ',.0f')}, and the measured crossings agree within {gap:.1%}. For "
        "real data, see [the digits](your-data.md#a-worked-example-handwritten-digits)."
    )


CLAIM = Claim(
    name="real_data",
    statement=(
        "In models with 10 classes, 3 levels and 5 to 20 synonyms, signal and noise cross at the "
        "exact P*."
    ),
    method=(
        "These sizes are a crude guess at those of real data. The crossing of signal and noise is "
        "measured at a finite v, and each must be within four standard errors of the exact P*. "
        "This tests the arithmetic, not whether any real data set is such a model."
    ),
    settings=Settings(),
    tiny=Settings(synonyms=(2, 3), v=8, trials=10),
    measure=measure,
    judge=judge,
    rivals={
        "they cross at n_c m^L": lambda data: data.assign(crossing=data["p_star_asymptotic"]),
    },
    draw=one_panel(_crossings),
    findings=findings,
)

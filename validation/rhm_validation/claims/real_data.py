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
from rhm_validation.verdicts import Verdict, between, within_error


@dataclass(frozen=True)
class Settings:
    synonyms: Sequence[int] = (5, 7, 10, 14, 20)
    v: int = 32
    trials: int = 200


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    models = {m: rhm.Model(v=settings.v, m=m, L=3, n_classes=10) for m in settings.synonyms}
    data = crossing.measure(
        runner,
        crossing.Settings(list(models.values()), ratios=(0.1, 1, 10, 100), trials=settings.trials),
    )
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
    for row in data.itertuples():
        yield within_error(f"m = {row.m}: crossing", row.p_star, row.crossing, row.stderr)
        ratio, stderr = row.crossing / row.p_star_asymptotic, row.stderr / row.p_star_asymptotic
        yield between(f"m = {row.m}: crossing / (n_c m^L)", ratio, 0.5, 2, stderr=stderr)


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
        f"With {span(data['m'], 'd')} synonyms, n_c m^L is {law}: "
        "the size of common image data sets, and nowhere near exponential in d. At "
        f"v = {data['v'].iloc[0]} the exact P* is {span(data['p_star'], ',.0f')}, and the measured "
        f"crossings agree within {gap:.1%}. For real "
        "data, see [the digits](your-data.md#a-worked-example-handwritten-digits)."
    )


CLAIM = Claim(
    name="real_data",
    statement=(
        "A crude estimate for real data: 10 classes, 3 levels and 5 to 20 synonyms give P* of 10³ "
        "to 10⁵."
    ),
    method=(
        "The law n_c m^L and the exact P* are evaluated at a finite v, and the crossing of signal "
        "and noise is measured there. This tests the arithmetic, not whether any real data set is "
        "such a model."
    ),
    settings=Settings(),
    tiny=Settings(synonyms=(2, 3), v=8, trials=10),
    measure=measure,
    judge=judge,
    rivals={
        "the crossing is 10% off": lambda data: data.assign(crossing=1.1 * data["crossing"]),
        "P* is 100 n_c m^L": lambda data: data.assign(p_star_asymptotic=data["p_star"] / 100),
    },
    draw=one_panel(_crossings),
    findings=findings,
)

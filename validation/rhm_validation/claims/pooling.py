"""The separation of synonyms in sampled data, around P_pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import legend, log_axes, model_text, points
from rhm_validation.prose import span
from rhm_validation.references import DERIVED
from rhm_validation.verdicts import Verdict, between

MODELS = (
    rhm.Model(v=16, m=8, L=2),
    rhm.Model(v=8, m=4, L=3),
    rhm.Model(v=16, m=4, L=3),
    rhm.Model(v=24, m=6, L=3),
    rhm.Model(v=16, m=8, L=3, n_classes=4),
    rhm.Model(v=16, m=4, L=4),
    rhm.Model(v=8, m=16, s=3, L=2),
    rhm.Model(v=10, m=6, s=3, L=3),
)


def separation(model: rhm.Model, P: int, trials: int, seed: int) -> dict[str, Any]:
    value, stderr = sim.measure_separation(model, P, trials=trials, seed=seed)
    return {"separation": value, "stderr": stderr}


SEPARATION = Measurement("separation", separation)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    ratios: Sequence[float] = (1 / 3, 1, 3)
    trials: int = 200
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows, calls = [], []
    for model in settings.models:
        sizes = {"p_star": rhm.p_star(model), "p_star_pooled": rhm.p_star_pooled(model)}
        patches = model.levels[-1].parents * model.levels[-1].m
        sizes["concentration"] = patches * model.n_classes * rhm.signal(model)
        for ratio in settings.ratios:
            P = max(2, round(ratio * sizes["p_star_pooled"]))
            rows.append({"model": label(model), **sizes, "ratio": ratio, "P": P})
            calls.append({"model": model, "P": P, "trials": settings.trials, "seed": settings.seed})
    return pd.DataFrame(rows).join(pd.DataFrame(measured(runner, SEPARATION, calls, "Pooling")))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for row in data[data["ratio"] >= 1].itertuples():
        name = f"{row.model}: separation at {row.ratio:g} P_pooled"
        low, high = 0.8 * row.ratio, 1.2 * row.ratio
        yield between(name, row.separation, low, high, prediction=row.ratio, stderr=row.stderr)


def _separations(data: pd.DataFrame, ax: Axes) -> None:
    ratios = data["P"] / data["p_star_pooled"]
    ends = np.array([ratios.min() / 1.3, ratios.max() * 1.3])
    ax.fill_between(ends, 0.8 * ends, 1.2 * ends, color="0.92", lw=0)
    ax.plot(ends, ends, color="black", label=r"$P / P_\mathrm{pooled}$, and $\pm$ 20%")
    for k, (model, rows) in enumerate(data.groupby("model", sort=False)):
        points(ax, ratios[rows.index], rows["separation"], rows["stderr"], k, model_text(model))
    log_axes(ax, r"$P / P_\mathrm{pooled}$", "separation of synonyms")
    ax.set_yticks([0.5, 1, 2, 3], ["0.5", "1", "2", "3"])
    legend(ax, below=True, columns=2)


def findings(data: pd.DataFrame) -> str:
    at = data[data["ratio"] == 1]
    even = at["concentration"] < 0.5
    by_ratio = "; ".join(
        f"{span(rows['separation'], '.2f')} at {ratio:.2g} P_pooled"
        for ratio, rows in data.groupby("ratio")
    )
    return (
        f"Over the {len(at)} models the separation is {by_ratio}. In them, P* is "
        f"{span(at['p_star'] / at['p_star_pooled'])} times P_pooled. The formula takes a "
        "patch's classes to be nearly equally likely. The excess of n_c Σ f² over 1, about "
        "v / m^(L−1), measures how far they are from that, and it widens the synonyms' spread. "
        f"Where it is below 0.5 the separation at P_pooled is {span(at['separation'][even], '.2f')}"
        f", and where it is above, {span(at['separation'][~even], '.2f')}. This split was made "
        "after the run."
    )


CLAIM = Claim(
    name="pooling",
    statement="Pooling over classes and positions reveals synonyms at P_pooled, before P*.",
    method=(
        "Inputs are sampled from a fresh grammar in each trial, and the χ² distance of every two "
        "patches is summed over classes and positions. The separation is the gap between synonyms "
        "and other pairs, in standard deviations. From P_pooled on it must be within 20% of "
        "P / P_pooled. Smaller sizes are drawn but not judged, since most patches are then seen "
        "only a few times at a position."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=6, m=3, L=2)], ratios=(1, 3), trials=5),
    measure=measure,
    judge=judge,
    rivals={
        "the separation reaches 1 only at P*": lambda data: data.assign(
            separation=data["P"] / data["p_star"]
        ),
        "the separation grows as the root of P": lambda data: data.assign(
            separation=data["ratio"] ** 0.5
        ),
    },
    draw=one_panel(_separations, height=3.4),
    references=(DERIVED,),
    findings=findings,
)

"""The clustering learner's threshold, from one position and from all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import LAW, SIZE_AXES, legend
from rhm_validation.prose import markdown_table, span
from rhm_validation.threshold_laws import (
    Exponent,
    alone,
    draw_thresholds,
    exponent,
    following,
    threshold_grid,
)
from rhm_validation.verdicts import Verdict, between

MODELS = (
    *(rhm.Model(v=v, m=v, L=3) for v in (8, 12, 16, 24, 32)),
    *(rhm.Model(v=16, m=6, L=3, n_classes=n_c) for n_c in (6, 8, 11, 15, 20, 28, 40)),
    *(rhm.Model(v=v, m=m, L=3, n_classes=8) for v, m in ((16, 9), (16, 13), (8, 6), (32, 6))),
)
_POSITIONS = {"one": "one position", "all": "all positions joined"}


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    grammars: int = 5


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    learners = [sim.Learner("clustering", positions=x) for x in ("all", "one")]
    return threshold_grid(
        runner,
        settings.models,
        learners,
        options=["positions"],
        grammars=settings.grammars,
        tolerance=1.2,
    )


def _exponent(data: pd.DataFrame, positions: str, size: str) -> Exponent:
    return exponent(alone(data[data["positions"] == positions], size), size)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    depth = np.max(data.get("L", np.nan))
    for positions, text in _POSITIONS.items():
        for size, law, margin in (("n_classes", 0.5, 0.25), ("m", depth, 0.5), ("v", 0, 0.25)):
            name = f"{text}: exponent in {size} alone"
            row = _exponent(data, positions, size).within(name, law, margin)
            yield row._replace(decisive=(positions, size) == ("one", "n_classes"))
    yield between("models without a threshold", data["threshold"].isna().sum(), 0, 0, prediction=0)


def _panel(data: pd.DataFrame, ax: Axes, size: str | None = None) -> None:
    rows = data.assign(learner=data["positions"].map(_POSITIONS))
    if size:
        draw_thresholds(alone(rows, size), ax, size, (SIZE_AXES[size], "threshold"), fit=True)
    else:
        draw_thresholds(rows, ax, "p_star_asymptotic", (LAW, "threshold"), mfc="none")
    ax.set_ylim(top=6 * ax.get_ylim()[1])  # room for the legend
    legend(ax, loc="upper left")


def draw(data: pd.DataFrame) -> Drawing:
    varied = [size for size in ("n_classes", "m", "v") if alone(data, size)["model"].nunique() > 1]
    panels = {"main": partial(_panel), **{size: partial(_panel, size=size) for size in varied}}
    return Drawing(panels, columns=min(2, len(panels)), height=2.3)


def findings(data: pd.DataFrame) -> str:
    rows = [
        [text, span(data.query(f"positions == '{x}'").eval("threshold / p_star"))]
        + [str(_exponent(data, x, size)) for size in ("n_classes", "m", "v")]
        for x, text in _POSITIONS.items()
    ]
    return f"""\
{markdown_table(["Learner", "Threshold / P*", "Exponent in n_c", "In m", "In v"], rows)}

Given the tree, correlations alone solve all {data["model"].nunique()} models. But from one position
the threshold shows no growth with n_c over this range. It is the learner that joins all positions
whose exponents are near those of √n_c m^L."""


CLAIM = Claim(
    name="clustering",
    statement="The data needed to cluster one position's patches by their labels grows as √n_c.",
    method=(
        "The learner uses correlations alone, with no gradient. From one position its threshold "
        "is expected to scale as √n_c m^L. The sizes n_c, m and v are each varied alone, and the "
        "exponent in n_c must be within 0.25 of 1/2. The family v = m = n_c, and the learner that "
        "joins all positions, are measured too."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=6, m=4, L=3, n_classes=n) for n in (6, 9)], grammars=2),
    measure=measure,
    judge=judge,
    ideal=following("20 * n_classes**0.5 * m**L"),
    rivals={"the threshold is proportional to n_c m^L": following("5 * p_star_asymptotic")},
    draw=draw,
    findings=findings,
)

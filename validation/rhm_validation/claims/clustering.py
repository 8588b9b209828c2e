"""The clustering learner's threshold, from one position and from all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import LAW
from rhm_validation.threshold_laws import (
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


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for positions in ("one", "all"):
        rows = data[data["positions"] == positions]
        for size, law, margin in (
            ("n_classes", 0.5, 0.25),
            ("m", rows.get("L", pd.Series()).max(), 0.5),
            ("v", 0, 0.25),
        ):
            name = f"positions = {positions}: exponent in {size} alone"
            row = exponent(alone(rows, size), size).within(name, law, margin)
            yield row._replace(decisive=(positions, size) == ("one", "n_classes"))
    yield between("models without a threshold", data["threshold"].isna().sum(), 0, 0, prediction=0)


def _main(data: pd.DataFrame, ax: Axes) -> None:
    draw_thresholds(data, ax, "p_star_asymptotic", (LAW, "threshold"), by="positions")


def findings(data: pd.DataFrame) -> str:
    return ""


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
    draw=one_panel(_main),
    findings=findings,
)

"""The thresholds of the transformer, the CNN and the LCN, on the same data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Reason, Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.fits import power_law
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import legend
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.verdicts import Verdict, between

MODELS = (
    rhm.Model(v=8, m=2, L=3),
    rhm.Model(v=8, m=6, L=2),
    rhm.Model(v=8, m=3, L=3),
    rhm.Model(v=6, m=2, L=4),
    rhm.Model(v=8, m=5, L=3),
)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    learners: Sequence[str] = ("cnn", "lcn", "transformer")
    grammars: int = 3
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    searches = [
        Search(x, sim.Learner(name), settings.grammars, settings.seed, tolerance=1.5)
        for x in settings.models
        for name in settings.learners
    ]
    return thresholds(runner, searches)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for name, rows in data.groupby("learner", sort=False):
        for x in rows.itertuples():
            ratio, error = x.threshold / x.p_star, x.stderr / x.p_star
            yield between(f"{x.model}: {name} threshold / P*", ratio, 0.5, 10, stderr=error)
        share = rows["unconverged"].sum() / rows["runs"].sum()
        yield between(f"{name}: share of runs that did not converge", share, high=0.05)
        if len(rows) > 2:
            fit = power_law(rows["p_star"], rows["threshold"])
            quantity = f"{name}: exponent of the threshold in P*"
            yield between(quantity, fit.slope, 0.7, 1.3, prediction=1, stderr=fit.slope_error)


def _panel(data: pd.DataFrame, ax: Axes) -> None:
    panels.thresholds(data, ax, "p_star", by="learner")
    legend(ax)


def _cell(threshold: float, stderr: float, at_least: float) -> str:
    return (
        f"above {at_least:.0f}" if math.isnan(threshold) else plus_minus(threshold, stderr, ".0f")
    )


def findings(data: pd.DataFrame) -> str:
    rows = [
        [model, f"{found['p_star'].iloc[0]:.0f}"]
        + [_cell(x.threshold, x.stderr, x.at_least) for x in found.itertuples()]
        for model, found in data.groupby("model", sort=False)
    ]
    short = data[data["reason"] == Reason.TOO_FEW_INPUTS]
    return markdown_table(["Model", "Exact P*", *data["learner"].unique()], rows) + "".join(
        f"\n\nAt {x.model}, the model runs out of inputs before the {x.learner} generalises: nine "
        f"tenths of its P_max are only {x.at_least / x.p_star:.1f} P*."
        for x in short.itertuples()
    )


CLAIM = Claim(
    name="architectures",
    statement="A transformer, which is not told the tree, also generalises at a few times P*.",
    method=(
        "The CNN, the LCN and the transformer are trained with their defaults on the same "
        "grammars. Each threshold must be from 0.5 to 10 times the exact P*, and grow in "
        "proportion to it, to within 0.3 in the exponent. At least 95% of the runs must converge."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Model(v=3, m=2, L=3, n_classes=2)], ("cnn", "lcn"), 2),
    measure=measure,
    judge=judge,
    rivals={
        "the transformer's threshold grows as the square of P*": lambda data: data.assign(
            threshold=data["threshold"].mask(
                data["learner"] == "transformer", data["p_star"] ** 2 / 40
            )
        ),
        "no threshold is reached": lambda data: data.assign(threshold=math.nan),
    },
    draw=one_panel(_panel),
    findings=findings,
    protocol="quick",
)

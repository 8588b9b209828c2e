"""The thresholds of the transformer, the CNN and the LCN, on the same grammars."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import mean_of
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.plots.drawing import one_panel
from rhm_validation.prose import markdown_table, span
from rhm_validation.threshold_laws import draw_thresholds, following
from rhm_validation.verdicts import Verdict, between, decisive, interval, skipped

MODELS = (
    rhm.Model(v=5, m=2, s=3, L=3),
    rhm.Model(v=10, m=2, L=4, n_classes=4),
    rhm.Model(v=6, m=5, s=4, L=2, n_classes=4),
    rhm.Model(v=8, m=2, L=4),
    rhm.Model(v=7, m=4, L=3, n_classes=4),
)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    learners: Sequence[str] = ("cnn", "lcn", "transformer")
    grammars: int = 2
    seed: int = 3000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    search = partial(Search, grammars=settings.grammars, seed=settings.seed, tolerance=2.1)
    cases = [(x, sim.Learner(name)) for x in settings.models for name in settings.learners]
    found = thresholds(runner, [search(x, y, start=4 * rhm.p_star(x)) for x, y in cases])
    return found.assign(p_max=[float(x.p_max) for x, _ in cases])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for name, rows in data.groupby("learner", sort=False):
        mean, error = mean_of(np.log10(rows["threshold"] / rows["p_star"]))
        quantity = f"{name}: mean of log₁₀(threshold / P*)"
        row = interval(quantity, mean, error, high=1, freedom=len(rows) - 1)
        yield row._replace(decisive=name == "transformer")
        share = rows["unconverged"].sum() / rows["runs"].sum()
        yield between(f"{name}: share of runs that did not converge", share, high=0.05)
    if "transformer" not in {*data["learner"]}:
        yield decisive(skipped("transformer", "it was not trained"))


def _panel(data: pd.DataFrame, ax: Axes) -> None:
    ax.axhline(10, color="black", lw=0.8, label="10 $P^*$")
    draw_thresholds(data, ax, "p_star", ("exact $P^*$", "threshold / $P^*$"), over="p_star")


def findings(data: pd.DataFrame) -> str:
    ratios = data.assign(ratio=data["threshold"] / data["p_star"]).groupby("learner", sort=False)
    rows = [
        [name, f"{np.exp(np.log(x).mean(skipna=False)):.1f}", span(x)]
        for name, x in ratios["ratio"]
    ]
    return f"""\
{markdown_table(["Learner", "Threshold / P*, geometric mean", "Range over the models"], rows)}

P* is only {span(data["p_star"], ".0f")} in these models, so they do not show how a transformer's
threshold scales."""


CLAIM = Claim(
    name="architectures",
    statement="On small models a transformer, not told the tree, needs under 10 P* on average.",
    method=(
        "The CNN, the LCN and the transformer are trained with their defaults on the same "
        "grammars. Every model has over 100 P* inputs, so that learning the rules can be told "
        "from having seen much of the language. The geometric mean of the transformer's "
        "threshold / P* must be at most 10, with an error from the scatter between models."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Model(v=3, m=2, L=3, n_classes=2)], ("cnn", "lcn"), 2),
    measure=measure,
    judge=judge,
    rivals={
        "without the tree a network needs a tenth of all inputs": following(
            "p_max / 10", "learner == 'transformer'"
        ),
    },
    ideal=following("3 * p_star", "learner == 'transformer'"),
    draw=one_panel(_panel),
    findings=findings,
    protocol="quick",
)

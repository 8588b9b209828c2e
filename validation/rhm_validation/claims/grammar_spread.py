"""Each grammar's CNN threshold against its own exact P*."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search, find_thresholds
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label
from rhm_validation.fits import power_law
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import colour, legend, log_axes, model_text, points
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.verdicts import Verdict, between, positive

MODELS = (rhm.Model(v=6, m=6, L=3), rhm.Model(v=8, m=4, L=3))


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    grammars: int = 40


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    found = find_thresholds(
        [Search(x, sim.Learner(), settings.grammars) for x in settings.models], runner, "Thresholds"
    )
    tables = [
        y.grammars.assign(model=label(x)) for x, y in zip(settings.models, found, strict=True)
    ]
    return pd.concat(tables, ignore_index=True)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for model, rows in data.groupby("model", sort=False):
        fit = power_law(rows["p_star"], rows["threshold"])
        yield positive(f"{model}: slope", fit.slope, fit.slope_error)
        r = np.log(rows["p_star"]).corr(np.log(rows["threshold"]))
        yield between(f"{model}: correlation of the logarithms", r, low=0)


def _thresholds(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows) in enumerate(data.groupby("model", sort=False)):
        bracket = (rows["threshold"] - rows["at_least"], rows["at_most"] - rows["threshold"])
        fit, x = power_law(rows["p_star"], rows["threshold"]), np.sort(rows["p_star"])
        name = f"{model_text(model)}: fitted slope {fit.slope:.2f}"
        points(ax, rows["p_star"], rows["threshold"], bracket, k, name, ms=2.5, capsize=0)
        ax.plot(x, np.exp(fit.intercept) * x**fit.slope, "--", color=colour(k), lw=0.8)
    ends = [data["p_star"].min(), data["p_star"].max()]
    ax.plot(ends, ends, color="black", label="threshold = $P^*$")
    log_axes(ax, "the grammar's own exact $P^*$", "its CNN threshold")
    legend(ax, loc="lower right")


def findings(data: pd.DataFrame) -> str:
    rows = []
    for model, own in data.groupby("model", sort=False):
        x, y = np.log(own["p_star"]), np.log(own["threshold"])
        fit = power_law(own["p_star"], own["threshold"])
        spreads = (f"{values.std():.2f}" for values in (x, y, y - x))
        rows.append([model, f"{x.corr(y):.2f}", plus_minus(fit.slope, fit.slope_error), *spreads])
    headings = ["Model", "Correlation of the logarithms", "Slope", "Spread of ln P*"]
    return f"""\
{markdown_table([*headings, "Of ln threshold", "Of ln (threshold / P*)"], rows)}

Bars are each search's last bracket. A grammar with a larger P* does need more data, but far less
than in proportion. Scaling by a grammar's own P* predicts its threshold worse than the model's
mean threshold does."""


CLAIM = Claim(
    name="grammar_spread",
    statement="A grammar with a larger P* of its own takes more data to learn.",
    method=(
        "The CNN's threshold is found for each of many grammars of one model, and regressed in "
        "logarithms on that grammar's exact P*. The criterion is a slope above zero by two "
        "standard errors; a slope of 1 would mean proportionality."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=4, m=2, L=3)], grammars=3),
    measure=measure,
    judge=judge,
    rivals={
        "the threshold is unrelated to the grammar's P*": lambda data: data.assign(
            threshold=np.random.default_rng(0).permutation(data["threshold"])
        ),
    },
    draw=one_panel(_thresholds),
    findings=findings,
    protocol="quick",
)

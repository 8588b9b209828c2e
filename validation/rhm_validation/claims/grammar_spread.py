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
from rhm_validation.fits import Line, power_law
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import colour, legend, log_axes, model_text, points
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.verdicts import Verdict, every, positive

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
    return pd.concat(tables, ignore_index=True).drop(columns=["series_id", "label"])


def _fits(data: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, Line]]:
    for model, rows in data.groupby("model", sort=False):
        yield model, rows, power_law(rows["p_star"], rows["threshold"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    rows = [positive(f"{model}: slope", x.slope, x.slope_error) for model, _, x in _fits(data)]
    yield from every("models whose thresholds do not rise with their grammars' P*", rows)


def _thresholds(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows, fit) in enumerate(_fits(data)):
        x, r = np.sort(rows["p_star"]), np.log(rows["p_star"]).corr(np.log(rows["threshold"]))
        name = f"{model_text(model)}: slope {fit.slope:.2f}, $R^2$ = {r**2:.2f}"
        points(ax, rows["p_star"], rows["threshold"], None, k, name, mfc="none", mew=0.7)
        ax.plot(x, np.exp(fit.intercept) * x**fit.slope, "--", color=colour(k), lw=0.8)
    ends = [data["p_star"].min(), data["p_star"].max()]
    ax.plot(ends, ends, color="black", label="threshold = $P^*$")
    log_axes(ax, "the grammar's own exact $P^*$", "its CNN threshold")
    legend(ax, below=True)


def findings(data: pd.DataFrame) -> str:
    rows = []
    for model, own, fit in _fits(data):
        x, y = np.log(own["p_star"]), np.log(own["threshold"])
        spreads = (f"{values.std():.2f}" for values in (x, y, y - x))
        rows.append([model, f"{x.corr(y):.2f}", plus_minus(fit.slope, fit.slope_error), *spreads])
    headings = ["Model", "Correlation of the logarithms", "Slope", "Spread of ln P*"]
    return f"""\
{markdown_table([*headings, "Of ln threshold", "Of ln (threshold / P*)"], rows)}

A grammar with a larger P* tends to need more data, but far less than in proportion. Scaling by a
grammar's own P* predicts its threshold worse than the model's mean threshold does."""


CLAIM = Claim(
    name="grammar_spread",
    statement="Within a model, grammars with a larger P* of their own tend to need more data.",
    method=(
        "The CNN's threshold is found for each of many grammars of one model, and regressed in "
        "logarithms on that grammar's exact P*. The criterion is a slope above zero by two "
        "standard errors in every model. A slope of 1 would mean proportionality."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=4, m=2, L=3)], grammars=3),
    measure=measure,
    judge=judge,
    rivals={
        "the threshold depends on the model's sizes alone": lambda data: data.assign(
            threshold=data.groupby("model")["threshold"].transform(
                np.random.default_rng(0).permutation
            )
        ),
    },
    draw=one_panel(_thresholds, height=3.0),
    findings=findings,
    protocol="quick",
)

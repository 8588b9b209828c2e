"""The clustering learner's threshold, from one position and from all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.fits import Line, power_law
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, legend
from rhm_validation.prose import plus_minus, span
from rhm_validation.verdicts import Verdict, between, skipped

MODELS = tuple(rhm.Model(v=v, m=v, L=3) for v in (8, 12, 16, 24, 32))


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    grammars: int = 5


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cases = [(model, positions) for model in settings.models for positions in ("all", "one")]
    searches = [
        Search(x, sim.Learner("clustering", positions=y), settings.grammars, tolerance=1.2)
        for x, y in cases
    ]
    return thresholds(runner, searches).assign(positions=[positions for _, positions in cases])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    one, joined = (data[data["positions"] == positions] for positions in ("one", "all"))
    fit = power_law(one["p_star_asymptotic"] / np.sqrt(one["n_classes"]), one["threshold"])
    name = "one position: exponent of the threshold in √n_c m^L"
    yield between(name, fit.slope, 0.75, 1.25, prediction=1, stderr=fit.slope_error)
    fit, name = _in_classes(one), "one position: exponent of threshold / m^L in n_c"
    if one["n_classes"].nunique() == 1:
        yield skipped(name, "n_c is not varied")
    else:
        exponent = partial(between, measurement=fit.slope, prediction=0.5, stderr=fit.slope_error)
        yield exponent(f"{name} is not 1", high=0.75)
        yield exponent(f"{name} is not 0", low=0.25)
    last = joined.iloc[-1]
    ratio, error = last[["threshold", "stderr"]] / last["p_star_asymptotic"]
    yield between(
        f"all positions, {last['model']}: threshold / (n_c m^L)", ratio, high=0.6, stderr=error
    )


def _in_classes(one: pd.DataFrame) -> Line:
    """The power law of threshold / m^L in n_c."""
    return power_law(
        one["n_classes"], one["threshold"] * one["n_classes"] / one["p_star_asymptotic"]
    )


def _thresholds(data: pd.DataFrame, ax: Axes) -> None:
    series = data["positions"].map({"all": "all positions joined", "one": "one position"})
    panels.thresholds(data.assign(series=series), ax, "p_star_asymptotic", by="series")
    law = data["p_star_asymptotic"]
    ax.plot(law, law / np.sqrt(data["n_classes"]), color=GREY, ls="--", label=r"$\sqrt{n_c}\,m^L$")
    ax.autoscale()
    ax.set_ylim(top=4 * ax.get_ylim()[1])  # room for the legend
    legend(ax)


def _with_one_position(data: pd.DataFrame, threshold: pd.Series) -> pd.DataFrame:
    return data.assign(threshold=data["threshold"].mask(data["positions"] == "one", threshold))


def findings(data: pd.DataFrame) -> str:
    one, joined = (data[data["positions"] == x].set_index("model") for x in ("one", "all"))
    last, fit = joined.iloc[-1], _in_classes(one)
    factor = one["threshold"] * np.sqrt(one["n_classes"]) / one["p_star_asymptotic"]
    return (
        f"With all positions joined, {last.name} is solved at "
        f"{plus_minus(*last[['threshold', 'stderr']] / last['p_star_asymptotic'])} times n_c m^L. "
        "From one position, as in the paper, it takes "
        f"{span(one['threshold'] / joined['threshold'], '.0f')} times more. That threshold grows "
        "more slowly than n_c m^L, but it does not follow √n_c m^L either: its ratio to that law "
        f"falls from {factor.iloc[0]:.0f} to {factor.iloc[-1]:.0f}, so the exponent in n_c is "
        f"{plus_minus(fit.slope, fit.slope_error)}. These models have v = m = n_c, so a factor "
        "that falls with v or m cannot be told from one that falls with n_c."
    )


CLAIM = Claim(
    name="clustering",
    statement=(
        "Correlations alone suffice: clustering patches by their label statistics solves the task."
    ),
    method=(
        "The clustering learner's threshold is found from one position, where it is expected to "
        "scale as √n_c m^L, and with all positions joined. The rival law is n_c m^L, so the "
        "exponent of n_c must be nearer to 1/2 than to 1 or 0."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=v, m=v, L=3) for v in (4, 6)], grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the threshold from one position is 100 n_c m^L": lambda data: _with_one_position(
            data, 100 * data["p_star_asymptotic"]
        ),
        "joining the positions gains nothing": lambda data: data.assign(
            threshold=data.groupby("model")["threshold"].transform("max")
        ),
    },
    draw=one_panel(_thresholds),
    findings=findings,
)

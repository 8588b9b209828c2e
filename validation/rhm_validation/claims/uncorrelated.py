"""The same CNN on random and on uncorrelated grammars."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, learning_curves
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import legend
from rhm_validation.verdicts import Verdict, between, every

MODELS = (rhm.Model(v=4, m=4, L=3), rhm.Model(v=5, m=5, L=3))
RATIOS = (0.5, 1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    ratios: Sequence[float] = RATIOS
    grammars: int = 3
    width: int = 128


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cnn, sizes = [sim.Learner(width=settings.width)], {"times_asymptotic": settings.ratios}
    random, flat = (
        learning_curves(runner, settings.models, cnn, sizes, settings.grammars, origin=origin)
        for origin in ("random", "uncorrelated")
    )
    signals = {
        label(x): float(
            max(
                rhm.signal(rhm.Grammar.uncorrelated(x, k), exact=True)
                for k in range(settings.grammars)
            )
        )
        for x in settings.models
    }
    return pd.concat(
        [random, flat.assign(signal=flat["model"].map(signals), p_star=math.inf)], ignore_index=True
    )


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    rows = []
    for model, flat in data[data["origin"] == "uncorrelated"].groupby("model", sort=False):
        best = flat.sort_values("error").iloc[0]
        name = f"{model}: lowest relative error, up to P = {flat['P'].max():,}"
        control = data.loc[(data["origin"] == "random") & (data["model"] == model), "error"]
        rows += [
            between(f"{model}: signal", flat["signal"].max(), 0, 0, prediction=0),
            between(name, best["error"], low=0.9, prediction=1, stderr=best["stderr"]),
            between(f"{model}: lowest relative error on random grammars", control.min(), high=0.1),
        ]
    yield from every("failures of zero signal, an error at chance, or a control that learns", rows)


def _curves(data: pd.DataFrame, ax: Axes) -> None:
    series = data["model"] + ": " + data["origin"]
    panels.curves(data.assign(series=series), ax, collapse=True, by="series")
    for line in ax.lines:
        line.set(mfc="none", ms=5)
    ax.axhline(1, color="black", lw=0.8, zorder=0)
    legend(ax, below=True, columns=2)


def findings(data: pd.DataFrame) -> str:
    flat = data[data["origin"] == "uncorrelated"]
    return (
        "Uncorrelated grammars have an infinite P*, and the black line is chance. The CNN fits "
        f"{flat['converged'].sum()} of their {flat['runs'].sum()} training sets, and its mean "
        f"error is never below {flat['error'].min():.3f} of chance up to "
        f"{(flat['P'] / flat['p_star_asymptotic']).max():.0f} n_c m^L. Larger sizes were not tried."
    )


def _learnt_later(data: pd.DataFrame) -> pd.DataFrame:
    """Uncorrelated grammars get the random ones' curve, two doublings of P later."""
    curves = data.groupby(["model", "P"])["error"].transform("min")
    later = curves.groupby([data["model"], data["origin"]]).shift(2, fill_value=1)
    return data.assign(error=data["error"].where(data["origin"] == "random", later))


CLAIM = Claim(
    name="uncorrelated",
    statement="With no correlations the CNN stays at chance, at sizes that solve random grammars.",
    method=(
        "Uncorrelated grammars have the same tree and the same numbers of rules and inputs as "
        "random ones, and a signal of exactly zero. The same CNN is trained on both. Its error "
        "must stay above 0.9 of chance on the one kind, and fall below 0.1 on the other."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=3, m=3, L=3)], ratios=(0.5, 1), grammars=2, width=32),
    measure=measure,
    judge=judge,
    rivals={
        "the hierarchy is enough, and correlations only save a factor 4": _learnt_later,
        "the random control never learns": lambda data: data.assign(error=1.0),
    },
    draw=one_panel(_curves, height=3.0),
    findings=findings,
    protocol="quick",
)

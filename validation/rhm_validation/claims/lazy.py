"""Kernel regression against its predicted learning curve, and against the trained CNN."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.lazy import Kernel, has_lazy_theory
from rhm_theory.feasibility import p_max_capped
from rhm_theory.grammars.sources import Source, model_of, seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import learning_curves
from rhm_validation.plots.drawing import Drawing, Panel
from rhm_validation.plots.style import (
    ERROR_AXIS,
    LAW,
    P_AXIS,
    colour,
    legend,
    log_axes,
    model_text,
    points,
)
from rhm_validation.prose import listed
from rhm_validation.references import DERIVED, RHM
from rhm_validation.verdicts import Verdict, between

KERNELS_ONLY = (
    *(rhm.Model(v=v, m=v, L=L) for v, L in ((6, 2), (8, 2), (3, 3), (3, 4))),
    *(rhm.Model(v=v, m=v * v, s=3, L=2) for v in (3, 4)),
)
MODELS = (rhm.Model(v=4, m=4, L=3), rhm.Model(v=6, m=6, L=3), *KERNELS_ONLY)
KERNELS: dict[str, Kernel] = {"ntk": "cnn", "shallow ntk": "shallow"}
"""By the name in the table's column `learner`."""
TOLERANCE = 0.05
_LARGEST_UNTRAINED = 1024


@dataclass(frozen=True)
class Settings:
    models: Sequence[Source] = MODELS
    kernels_only: Sequence[Source] = KERNELS_ONLY
    """Those of the models on which no CNN is trained. They stop at P = 1024."""
    sizes: Sequence[int] = (128, 256, 512, 1024, 2048, 4096)
    grammars: int = 3
    seed: int = 0


def brief_settings(source: Source | None, seed: int) -> Settings | None:
    """The kernels alone, in a few seconds. None for a model that has no theory to test.

    With few inputs, one training set differs from the next by more than the tolerance.
    """
    if source is not None:
        model = model_of(source)
        if not has_lazy_theory(model, "cnn") or model.log10_p_max < 4 or model.d > 27:
            return None
    models = [source] if source else [MODELS[0], MODELS[-1]]
    return Settings(models, models, sizes=(128, 256, 512), grammars=5, seed=seed)


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    parts = []
    for source in settings.models:
        largest = _LARGEST_UNTRAINED if source in settings.kernels_only else max(settings.sizes)
        beyond = p_max_capped(model_of(source), largest + 1)
        sizes: dict[str, Sequence[float]] = {"P": [P for P in settings.sizes if beyond > P]}
        curves = partial(
            learning_curves,
            runner,
            [source],
            sizes=sizes,
            grammars=settings.grammars,
            seed=settings.seed,
        )
        if source not in settings.kernels_only:
            parts.append(curves([sim.Learner("cnn")]).assign(predicted=math.nan))
        for name, kernel in KERNELS.items():
            rows = curves([sim.Learner("ntk", kernel=kernel)])
            predicted = _predicted(source, rows["P"], kernel, settings)
            parts.append(rows.assign(learner=name, predicted=predicted))
    return pd.concat(parts, ignore_index=True)


def _predicted(source: Source, sizes: pd.Series, kernel: Kernel, settings: Settings) -> np.ndarray:
    """The mean of the curves of the grammars that were measured."""
    if not has_lazy_theory(model_of(source), kernel):
        return np.full(len(sizes), math.nan)
    drawn = seeded_grammars(source, settings.grammars, settings.seed).values()
    return np.asarray(np.mean([rhm.lazy_error(x, sizes, kernel) for x in drawn], axis=0))


def _with_theory(data: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a prediction. Tables of the first release have none."""
    return data[data["predicted"].notna()] if "predicted" in data else data.iloc[:0]


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for model, rows in data.groupby("model", sort=False):
        if (rows["learner"] == "cnn").any():
            P = rows.loc[(rows["learner"] == "cnn") & (rows["error"] <= 0.1), "P"].min()
            lazy = rows[(rows["learner"] == "ntk") & (rows["P"] == P)]
            name = f"{model}: the NTK's relative error where the CNN has learnt"
            yield between(name, lazy["error"].mean(), low=0.5, stderr=lazy["stderr"].mean())
            lowest = rows.loc[rows["learner"] == "ntk", "error"].min()
            yield between(f"{model}: the NTK's lowest relative error", lowest, low=0.1)
        for learner, own in _with_theory(rows).groupby("learner"):
            gap = (own["error"] - own["predicted"]).abs().max(skipna=False)
            name = f"{model}, {KERNELS[learner]} kernel: largest distance from the predicted curve"
            yield between(name, gap, high=TOLERANCE)


def _kernel_curves(learner: str, data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows) in enumerate(
        data[data["learner"] == learner].groupby("model", sort=False)
    ):
        if len(theory := _with_theory(rows)):
            ax.plot(theory["P"], theory["predicted"], color=colour(k))
        points(ax, rows["P"], rows["error"], None, k, model_text(model))
    log_axes(ax, P_AXIS, ERROR_AXIS, log_y=False)
    ax.set_xticks(data["P"].unique(), map(str, data["P"].unique()))
    ax.set(
        title=f"regression with the {KERNELS[learner].replace('cnn', 'CNN')} kernel", ylim=(0, 1.05)
    )
    legend(ax)


def _residuals(data: pd.DataFrame, ax: Axes) -> None:
    for k, (_, rows) in enumerate(data.groupby("model", sort=False)):
        for learner, own in _with_theory(rows).groupby("learner"):
            look = {} if learner == "ntk" else {"mfc": "white"}
            points(ax, own["predicted"], own["error"] - own["predicted"], None, k, **look)
    ax.axhspan(-TOLERANCE, TOLERANCE, color="0.92", lw=0, zorder=0)
    ax.axhline(0, color="black", zorder=1)
    ax.set(xlabel="predicted relative error", ylabel="measured less predicted")
    ax.set(title="filled: CNN kernel; hollow: shallow kernel")


def _against_training(data: pd.DataFrame, ax: Axes) -> None:
    trained = data["model"].isin(data.loc[data["learner"] == "cnn", "model"])
    rows = data[trained & data["learner"].isin(["cnn", "ntk"])]
    for k, model in enumerate(data["model"].unique()):
        for learner, curve in rows[rows["model"] == model].groupby("learner"):
            look = {"ls": ":", "mfc": "white"} if learner == "cnn" else {}
            x = curve["P"] / curve["p_star_asymptotic"]
            points(ax, x, curve["error"], curve["stderr"], k, **look)
            if len(_with_theory(curve)):
                ax.plot(x, curve["predicted"], color=colour(k))
    log_axes(ax, f"$P$ / ({LAW})", ERROR_AXIS, log_y=False)
    ax.set(title="filled: the CNN's kernel; hollow: the trained CNN", ylim=(-0.03, 1.05))


def draw(data: pd.DataFrame) -> Drawing:
    learners = set(data["learner"])
    shown: dict[str, Panel] = {
        kernel: partial(_kernel_curves, name)
        for name, kernel in KERNELS.items()
        if name in learners
    }
    if "cnn" in learners:
        shown["trained"] = _against_training
    if len(_with_theory(data)):
        shown["residuals"] = _residuals
    return Drawing(shown, columns=2, legend_columns=4)


def findings(data: pd.DataFrame) -> str:
    theory = _with_theory(data)
    gaps = theory["error"] - theory["predicted"]
    last = data[data["P"] == data["P"].max()].pivot(
        index="model", columns="learner", values="error"
    )
    last = last.dropna()
    return (
        f"Over {len(theory)} points of {theory['model'].nunique()} models, the measured error less "
        f"the predicted one has a mean of {gaps.mean():+.3f} and a root mean square of "
        f"{(gaps**2).mean() ** 0.5:.3f}, and is at most {gaps.abs().max():.3f} in size. At "
        f"P = {data['P'].max():,} the trained CNNs are at {listed(last['cnn'], '.2f')} of chance, "
        f"and their kernels still at {listed(last['ntk'], '.2f')}. How the predicted thresholds "
        "scale with P_max is shown under [`shallow`](#shallow)."
    )


CLAIM = Claim(
    name="lazy",
    statement=(
        "Lazy networks are cursed, and the label's spectrum predicts their learning curves with "
        "nothing fitted."
    ),
    method=(
        "Kernel regression with the infinite-width NTK of the matched CNN, and of a shallow "
        "network, is run on one training set of each grammar (points). At every size its mean "
        "error must be within 0.05 of the mean of the same grammars' predicted curves (lines). "
        "Where the CNN is also trained, its kernel must be above 0.5 of chance at the first size "
        "at which the CNN is below 0.1, and must not reach 0.1 at any of the sizes."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=4, m=4, L=2)], sizes=(16, 96), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the NTK's error is 0 at the largest P": lambda data: data.assign(
            error=data["error"].mask(data["P"] == data["P"].max(), 0)
        ),
        "the NTK is as good as the trained CNN": lambda data: data.assign(
            error=data.groupby(["model", "P"])["error"].transform("min")
        ),
        "the shallow kernel is as good as the CNN's": lambda data: data.assign(
            error=data["error"].mask(
                data["learner"] == "shallow ntk",
                data.groupby(["model", "P"])["predicted"].transform("min"),
            )
        ),
    },
    draw=draw,
    references=(RHM, DERIVED),
    findings=findings,
    protocol="quick",
    takes_grammars=True,
)

"""Kernel regression against its predicted learning curve, and against the trained CNN."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.lazy import Kernel, LazyCurve, has_lazy_theory
from rhm_theory.feasibility import p_max_capped
from rhm_theory.grammars.sources import Source, model_of, seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, learning_curves, measured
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
from rhm_validation.prose import listed, markdown_table, plus_minus, span
from rhm_validation.references import CANATAR, DERIVED, RHM
from rhm_validation.verdicts import Verdict, between, every, interval

KERNELS_ONLY = (
    *(rhm.Model(v=v, m=v, L=L) for v, L in ((6, 2), (8, 2), (3, 3), (3, 4))),
    *(rhm.Model(v=v, m=v * v, s=3, L=2) for v in (3, 4)),
    rhm.Model(v=2, m=2, L=4),
)
MODELS = (rhm.Model(v=4, m=4, L=3), rhm.Model(v=6, m=6, L=3), *KERNELS_ONLY)
KERNELS: dict[str, Kernel] = {"ntk": "cnn", "shallow ntk": "shallow"}
"""By the name in the table's column `learner`."""
AT_THRESHOLD = "ntk at its threshold"
"""In the column `learner`: each grammar at its own predicted size for one level of error."""
TOLERANCE, FACTOR = 0.05, 1.25
_LARGEST_UNTRAINED, _LEAST_GRAMMARS = 1024, 3


def regressed(grammar: rhm.Grammar, P: int, seed: int) -> dict[str, Any]:
    return {"error": sim.train(grammar, P, seed, learner="ntk").relative_error}


REGRESSED = Measurement("lazy.regressed", regressed)


@dataclass(frozen=True)
class Settings:
    models: Sequence[Source] = MODELS
    kernels_only: Sequence[Source] = KERNELS_ONLY
    """Those of the models on which no CNN is trained. Their curves stop at P = 1024."""
    sizes: Sequence[int] = (128, 256, 512, 1024, 2048, 4096)
    grammars: int = 3
    seed: int = 0
    levels: Sequence[float] = (0.2, 0.1, 0.05)
    candidates: int = 30
    """Further grammars of each model. Those predicted to reach a level within the sizes are run."""


def brief_settings(source: Source | None, seed: int) -> Settings | None:
    """The kernels alone, in a few seconds. None for a model that has no theory to test.

    With few inputs, one training set differs from the next by more than the tolerance.
    """
    if source is not None:
        model = model_of(source)
        if not has_lazy_theory(model, "cnn") or model.log10_p_max < 4 or model.d > 27:
            return None
    models = [source] if source else [MODELS[0], rhm.Model(v=4, m=16, s=3, L=2)]
    return Settings(models, models, sizes=(128, 256, 512), grammars=5, seed=seed, levels=())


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
    low = [row for source in settings.models for row in _at_thresholds(runner, source, settings)]
    return pd.concat([*parts, pd.DataFrame(low)], ignore_index=True)


def _at_thresholds(runner: Runner, source: Source, settings: Settings) -> Iterator[dict[str, Any]]:
    """Few grammars reach a low error at a size that can be run. The prediction alone picks them."""
    if not settings.levels or not has_lazy_theory(model_of(source), "cnn"):
        return
    drawn = seeded_grammars(source, settings.candidates, settings.seed + settings.grammars)
    curves = {seed: LazyCurve(grammar, "cnn") for seed, grammar in drawn.items()}
    for level in settings.levels:
        calls: list[dict[str, Any]] = [
            {"grammar": drawn[seed], "P": math.ceil(P), "seed": seed}
            for seed, curve in curves.items()
            if (P := curve.threshold(level)) <= max(settings.sizes)
        ]
        if len(calls) >= _LEAST_GRAMMARS:
            errors = pd.DataFrame(measured(runner, REGRESSED, calls, "Low errors"))["error"]
            yield {
                "model": label(source),
                "learner": AT_THRESHOLD,
                "predicted": level,
                "error": errors.mean(),
                "stderr": errors.sem(),
                "least_error": errors.min(),
                "most_error": errors.max(),
                "runs": len(errors),
            }


def _predicted(source: Source, sizes: pd.Series, kernel: Kernel, settings: Settings) -> np.ndarray:
    """The mean of the curves of the grammars that were measured."""
    if not has_lazy_theory(model_of(source), kernel):
        return np.full(len(sizes), math.nan)
    drawn = seeded_grammars(source, settings.grammars, settings.seed).values()
    return np.asarray(np.mean([rhm.lazy_error(x, sizes, kernel) for x in drawn], axis=0))


def _with_theory(data: pd.DataFrame) -> pd.DataFrame:
    """The points of the curves that have a prediction. Tables of the first release have none."""
    return data.dropna(subset=["predicted", "P"]) if "predicted" in data else data.iloc[:0]


def _low(data: pd.DataFrame) -> pd.DataFrame:
    return data[data["learner"] == AT_THRESHOLD]


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    curves = [
        between(
            f"{model}, {KERNELS[learner]} kernel: largest distance from the predicted curve",
            (own["error"] - own["predicted"]).abs().max(skipna=False),
            high=TOLERANCE,
        )
        for (model, learner), own in _with_theory(data).groupby(["model", "learner"], sort=False)
    ]
    low = [
        interval(
            f"{x.model}: error over {x.predicted:g}, at the size predicted for that level",
            x.error / x.predicted,
            x.stderr / x.predicted,
            1 / FACTOR,
            FACTOR,
            prediction=1,
            freedom=x.runs - 1,
        )
        for x in _low(data).itertuples()
    ]
    yield from every("curves and levels of error that the prediction misses", [*curves, *low])
    for model, trained in data[data["learner"] == "cnn"].groupby("model", sort=False):
        P = trained.loc[trained["error"] <= 0.1, "P"].min()
        lazy = data[(data[["model", "learner", "P"]] == [model, "ntk", P]).all(axis=1)]
        name = f"{model}: the NTK's relative error where the CNN has learnt"
        yield between(name, lazy["error"].mean(), low=0.5, stderr=lazy["stderr"].mean())


def _kernel_curves(learner: str, data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows) in enumerate(
        data[data["learner"] == learner].groupby("model", sort=False)
    ):
        if len(theory := _with_theory(rows)):
            ax.plot(theory["P"], theory["predicted"], color=colour(k))
        points(ax, rows["P"], rows["error"], None, k, model_text(model))
    log_axes(ax, P_AXIS, ERROR_AXIS, log_y=False)
    ax.set_xticks(sizes := data["P"].dropna().unique(), map("{:g}".format, sizes))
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


def _low_errors(data: pd.DataFrame, ax: Axes) -> None:
    low, models = _low(data), list(data["model"].unique())
    for place, (model, rows) in enumerate(groups := low.groupby("model", sort=False)):
        x, k = rows["predicted"] * 1.08 ** (place - (len(groups) - 1) / 2), models.index(model)
        ratios = rows[["error", "stderr", "least_error", "most_error"]].div(rows["predicted"], 0)
        ax.vlines(x, ratios["least_error"], ratios["most_error"], colour(k), lw=4, alpha=0.25)
        points(ax, x, ratios["error"], ratios["stderr"], k, model_text(model))
    ax.axhspan(1 / FACTOR, FACTOR, color="0.92", lw=0, zorder=0)
    ax.axhline(1, color="black", zorder=1)
    log_axes(ax, "predicted relative error", "measured over predicted", log_y=False)
    ax.set_title("CNN kernel; pale bars: single grammars")
    legend(ax)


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
    if AT_THRESHOLD in learners:
        shown["low"] = _low_errors
    return Drawing(shown, columns=2, height=2.3, legend_columns=5)


def findings(data: pd.DataFrame) -> str:
    theory = _with_theory(data)
    gaps = theory["error"] - theory["predicted"]
    last = data[data["P"] == data["P"].max()].pivot(
        index="model", columns="learner", values="error"
    )
    last = last.dropna()
    low = [
        [
            x.model,
            f"{x.predicted:g}",
            plus_minus(x.error, x.stderr, ".3f"),
            span([x.least_error, x.most_error], ".3f"),
            f"{x.runs:g}",
        ]
        for x in _low(data).itertuples()
    ]
    return (
        f"Over {len(theory)} points on the curves of {theory['model'].nunique()} models, the "
        f"measured error less the predicted one has a mean of {gaps.mean():+.3f} and a root mean "
        f"square of {(gaps**2).mean() ** 0.5:.3f}, and is at most {gaps.abs().max():.3f} in size. "
        "Each point is a mean over a few grammars. The plateau of v=2, m=2, L=4 is two solved "
        "grammars and one at chance, and its shallow kernel has no prediction. "
        f"At P = {data['P'].max():,.0f} the trained CNNs are at {listed(last['cnn'], '.2f')} of "
        f"chance, and their kernels still at {listed(last['ntk'], '.2f')}. The table gives the "
        "errors at the sizes predicted for low levels. Only the CNN kernel was tested there, on "
        "the few small models that reach them.\n\n"
        + markdown_table(["Model", "Predicted", "Measured", "Single grammars", "Grammars"], low)
    )


CLAIM = Claim(
    name="lazy",
    statement="The label's spectrum predicts a lazy network's test error, with nothing fitted.",
    method=(
        "Kernel regression with the infinite-width NTK of the matched CNN, and of a shallow "
        "network, is run on one training set of each grammar (points). At every size its mean "
        "error must be within 0.05 of the mean of the same grammars' predicted curves (lines). "
        "For each low level of error in the settings, further grammars are run at the size that "
        "lazy_threshold gives them, if it is within reach. The 95% interval of their mean error "
        "must be within a factor 1.25 of that level."
    ),
    settings=Settings(),
    tiny=Settings(
        models=[rhm.Model(v=4, m=4, L=2)],
        sizes=(16, 96),
        grammars=2,
        levels=(0.9,),
        candidates=3,
    ),
    measure=measure,
    judge=judge,
    rivals={
        "the error levels off at 0.15 of chance": lambda data: data.assign(
            error=data["error"].clip(lower=0.15)
        ),
        "the shallow kernel is as good as the CNN's": lambda data: data.assign(
            error=data["error"].mask(
                data["learner"] == "shallow ntk",
                data.groupby(["model", "P"])["predicted"].transform("min"),
            )
        ),
    },
    ideal=lambda data: data.assign(error=data["predicted"].fillna(data["error"]), stderr=0.001),
    draw=draw,
    references=(RHM, CANATAR, DERIVED),
    findings=findings,
    protocol="quick",
    takes_grammars=True,
)

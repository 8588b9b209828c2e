"""The sensitivity to synonyms after one gradient step, with its parameter-free curve."""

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
from rhm_theory.feasibility import has_synonyms
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_validation.claim import Claim
from rhm_validation.experiments import exactly_known, label, measured, sizes_around
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, colour, legend, log_axes, model_text, points
from rhm_validation.verdicts import SIGMAS, Verdict, between, decisive, every, skipped, within_error

MODELS = (
    rhm.Model(v=8, m=8, L=2),
    rhm.Model(v=8, m=8, L=3),
    rhm.Model(v=16, m=4, L=4, n_classes=8),
    rhm.Model(v=4, m=10, s=3, L=3),
)
RATIOS = (0.1, 0.2, 0.5, 1, 2, 5, 10)
_TOLERANCE = 0.03
_MANY_PATCHES = 64


def sensitivity(source: Source, P: int, trials: int, seed: int) -> dict[str, Any]:
    value, stderr = sim.measure_one_step(source, P, trials=trials, seed=seed)
    return {"sensitivity": value, "stderr": stderr}


SENSITIVITY = Measurement("rhm_validation.checks.one_step.sensitivity", sensitivity)


@dataclass(frozen=True)
class Settings:
    models: Sequence[Source] = MODELS
    ratios: Sequence[float] = RATIOS
    trials: int = 200
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cases = [
        (x, name, P)
        for x, name in (exactly_known(each, settings.seed) for each in settings.models)
        if has_synonyms(sizes_of(x).levels[-1])
        for P in sizes_around(x, settings.ratios)
    ]
    calls = [
        {"source": x, "P": P, "trials": settings.trials, "seed": settings.seed} for x, _, P in cases
    ]
    rows = [
        (name, rhm.p_star(x, position=0), P, rhm.one_step_sensitivity(x, P), *found.values())
        for (x, name, P), found in zip(
            cases, measured(runner, SENSITIVITY, calls, "One step"), strict=True
        )
    ]
    table = pd.DataFrame(
        rows, columns=["model", "p_star", "P", "predicted", "sensitivity", "stderr"]
    ).assign(near_limit=[_near_limit(x) for x, _, _ in cases])
    layered = [isinstance(x, rhm.LayeredGrammar) for x, _, _ in cases]
    return table.assign(layered=layered) if any(layered) else table


def judge(data: pd.DataFrame) -> list[Verdict]:
    if data.empty:
        return [decisive(skipped("sensitivity", "with m = 1 there are no synonyms"))]
    return every("sensitivities and values of P* that miss the curve", [*_comparisons(data)])


def _comparisons(data: pd.DataFrame) -> Iterator[Verdict]:
    for row in data.itertuples():
        name = f"{row.model}: sensitivity at P = {row.P:,}"
        yield within_error(name, row.predicted, row.sensitivity, row.stderr, at_least=_TOLERANCE)
    for model, rows in data[data["p_star"] < np.inf].groupby("model", sort=False):
        if not rows.iloc[0].get("layered"):  # whose curve has a floor, so its odds are not P* / P
            yield from _judge_p_star(model, rows)


def _judge_p_star(model: str, rows: pd.DataFrame) -> Iterator[Verdict]:
    """The odds S / (1 − S) are proportional to P* / P, so they measure P*."""
    row = rows.loc[np.log(rows["P"] / rows["p_star"]).abs().idxmin()]
    odds, exact = (row[x] / (1 - row[x]) for x in ("sensitivity", "predicted"))
    stderr = row["stderr"] / (1 - row["sensitivity"]) ** 2
    name = f"{model}: measured P* over that of the exact curve"
    yield within_error(name, 1, odds / exact, stderr / exact, at_least=_TOLERANCE)
    if row.get("near_limit", True):
        ratio, allowed = row["P"] * odds / row["p_star"], 1 / _MANY_PATCHES + SIGMAS * stderr / odds
        name = f"{model}: P* read from 1 / (1 + P/P*), over the exact P*"
        yield between(name, ratio, 1 - allowed, 1 + allowed, prediction=1, stderr=stderr / odds)


def _near_limit(source: Source) -> bool:
    """Whether the exact curve is close to 1 / (1 + P/P*).

    That takes many equally likely patches, and a P* that is not small.
    """
    if not isinstance(source, rhm.Model) or not source.equiprobable:
        return False
    patches = source.levels[-1].rules * source.levels[-1].layouts
    return source.L > 1 and patches >= _MANY_PATCHES and rhm.p_star(source) >= 500


def _collapse(data: pd.DataFrame, ax: Axes) -> None:
    finite = data[data["p_star"] < np.inf]
    for k, (model, rows) in enumerate(finite.groupby("model", sort=False)):
        ratios = rows["P"] / rows["p_star"]
        ax.plot(ratios, rows["predicted"], color=colour(k), lw=0.6)
        points(ax, ratios, rows["sensitivity"], rows["stderr"], k, model_text(model), mfc="none")
    x = np.geomspace(0.08, 12, 100)
    if "layered" not in data or not data["layered"].all():
        ax.plot(x, 1 / (1 + x), color="black", label="$1/(1+P/P^*)$", zorder=1)
    ax.plot([], [], color=GREY, lw=0.6, label="each model's exact curve")
    log_axes(ax, "$P/P^*$", "synonymic sensitivity after one step", log_y=False)
    ax.set_ylim(0, max(1.02, ax.get_ylim()[1]))
    legend(ax, loc="lower left")


def _with_p_star(data: pd.DataFrame, factor: Any) -> pd.DataFrame:
    odds = factor * data["predicted"] / (1 - data["predicted"])
    return data.assign(p_star=factor * data["p_star"], predicted=odds / (1 + odds))


def _at_the_law(data: pd.DataFrame) -> pd.DataFrame:
    law = data["model"].map({label(x): rhm.p_star_asymptotic(x) for x in MODELS})
    return data.assign(sensitivity=_with_p_star(data, law / data["p_star"])["predicted"])


def findings(data: pd.DataFrame) -> str:
    gaps = (data["sensitivity"] - data["predicted"]).abs().groupby(data["model"], sort=False).max()
    return (
        f"From P*/10 to 10 P*, the sensitivity is within {gaps.drop(gaps.idxmax()).max():.3f} of "
        f"its prediction for all models but one. It is within {gaps.max():.3f} for "
        f"{gaps.idxmax()}, whose grammars vary most (standard error {data['stderr'].max():.3f})."
    )


CLAIM = Claim(
    name="one_step",
    statement="A network that is built to follow the correlations shows P* in one gradient step.",
    method=(
        "A two-layer network sees one patch, and takes one step by autograd. It has a weight for "
        "each patch, equal at the start, and a frozen readout, so its step is by construction a "
        "linear map of the sampled correlations. This tests the theory of those correlations, and "
        "says nothing of how an ordinary network trains. Its sensitivity to a change of synonyms, "
        "measured from its activations, is compared with a curve that has no free parameter. The "
        "point nearest to P* also measures P* itself, which tests it more sharply than the curve "
        "does."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=4, m=3, L=2)], trials=10),
    measure=measure,
    judge=judge,
    rivals={
        "the sensitivity falls at n_c m^L, the leading order of P*": _at_the_law,
        "P* is 10% larger": partial(_with_p_star, factor=1.1),
        "P* is 10% smaller": partial(_with_p_star, factor=0.9),
        "the curves collapse at 1.1 P*": lambda data: data.assign(p_star=data["p_star"] / 1.1),
    },
    draw=one_panel(_collapse),
    findings=findings,
    takes_grammars=True,
)

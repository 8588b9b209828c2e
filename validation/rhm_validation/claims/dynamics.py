"""The order in which the levels' invariances appear during training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import Measured, mean_of
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured, size_at
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import legend, log_axes, model_text, points
from rhm_validation.prose import listed
from rhm_validation.verdicts import Verdict, between, positive

MODEL = rhm.Model(v=9, m=6, L=3)


def recorded(model: rhm.Model, P: int, seed: int, steps: int) -> dict[str, Any]:
    """Rows of step, level and value. Level 0 stands for the relative test error."""
    when = sorted({round(x) for x in np.geomspace(steps / 100, steps, 21)} - {0})
    history = sim.train(
        rhm.Grammar.random(model, seed),
        P,
        seed,
        stop_loss=1e-30,
        max_steps=steps,
        record=["error", "sensitivity"],
        record_steps=when,
        record_layers=["output"],
    ).history
    scale = np.where(history["quantity"] == "error", 1 - 1 / model.n_classes, 1)
    columns = history["step"], history["level"].fillna(0), history["value"] / scale
    return {"rows": [[int(a), int(b), float(c)] for a, b, c in zip(*columns, strict=True)]}


RECORDED = Measurement("dynamics", recorded)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    ratios: Sequence[float] = (0.5, 8)
    steps: int = 4000
    grammars: int = 6
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    model, p_star = settings.model, rhm.p_star(settings.model)
    calls = [
        {"model": model, "P": round(ratio * p_star), "seed": seed, "steps": settings.steps}
        for ratio in settings.ratios
        for seed in range(settings.seed, settings.seed + settings.grammars)
    ]
    results = zip(calls, measured(runner, RECORDED, calls, "Dynamics"), strict=True)
    rows = [(x["P"], x["seed"], *row) for x, found in results for row in found["rows"]]
    table = pd.DataFrame(rows, columns=["P", "seed", "step", "level", "value"])
    return table.assign(model=label(model), p_star=p_star)


def _halfway(data: pd.DataFrame) -> pd.DataFrame:
    """At the largest P, the step at which each curve is halfway down: by grammar and level."""
    curves = data[data["P"] == data["P"].max()].groupby(["seed", "level"])
    steps = {
        key: size_at(x["step"], x["value"], (x["value"].iloc[0] + x["value"].iloc[-1]) / 2)
        for key, x in curves
    }
    return pd.Series(steps).unstack()


def _ends(data: pd.DataFrame, P: int) -> pd.DataFrame:
    last = data[(data["P"] == P) & (data["step"] == data["step"].max())]
    return last.groupby("level")["value"].agg(["mean", "sem"])


def _delay(steps: pd.DataFrame, low: int, high: int) -> Measured:
    return mean_of(np.log(steps[high] / steps[low]))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    steps = _halfway(data)
    for low, high in pairwise(steps.columns[1:]):
        name = f"above the threshold: ln(halfway step of level {high} / that of level {low})"
        yield positive(name, *_delay(steps, low, high))
    for side, P, limits in (
        ("above", data["P"].max(), (0, 0.5)),
        ("below", data["P"].min(), (0.5, math.inf)),
    ):
        for level, (mean, error) in _ends(data, P).drop(0).iterrows():
            yield between(
                f"{side} the threshold: final S at level {level}", mean, *limits, stderr=error
            )


def _curves(data: pd.DataFrame, ax: Axes, *, P: int) -> None:
    for level, rows in data[data["P"] == P].groupby("level"):
        curve = rows.groupby("step")["value"].agg(["mean", "sem"])
        name = f"synonyms of level {level}" if level else "relative test error"
        look = {"ls": ":"} if level else {"ls": "--", "marker": "x", "color": "black"}
        points(ax, curve.index, curve["mean"], curve["sem"], max(0, level - 1), name, **look)
    log_axes(ax, "training step", "sensitivity of the output", log_y=False)
    title = f"{model_text(data['model'].iloc[0])}, $P$ = {P / data['p_star'].iloc[0]:.2g} $P^*$"
    ax.set(ylim=(-0.03, 1.1), title=title)
    legend(ax)


def draw(data: pd.DataFrame) -> Drawing:
    sizes = {"above": data["P"].max(), "below": data["P"].min()}
    panels = {name: partial(_curves, P=P) for name, P in sizes.items()}
    return Drawing(panels, columns=2, height=2.4, mosaic=[["below", "above"]], legend_columns=4)


def findings(data: pd.DataFrame) -> str:
    steps = np.exp(np.log(_halfway(data)).mean())
    above, below = (_ends(data, P)["mean"] for P in (data["P"].max(), data["P"].min()))
    return (
        f"Above the threshold, the sensitivities to levels {listed(steps.index[1:])} are halfway "
        f"down at steps {listed(steps[1:], '.0f')}, and the test error at step {steps[0]:.0f}. "
        f"They end at {listed(above[1:], '.2f')}. Below the threshold they end at "
        f"{listed(below[1:], '.2f')}, with a relative test error of {below[0]:.2f}. "
        "The top level's invariance stays partial: to give the right class, the largest logit must "
        "be unchanged by a swap, but the others need not be."
    )


def _reversed_levels(data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(level=(data["level"].max() + 1 - data["level"]).where(data["level"] > 0, 0))


CLAIM = Claim(
    name="dynamics",
    statement="With enough data a CNN learns its invariances from the bottom level up.",
    method=(
        "The output's sensitivity S to each level's synonyms is recorded while a CNN trains, on "
        "one set below its threshold and one above. Above, each level's S must be halfway down "
        "later than that of the level beneath it, paired by grammar, and must end below 0.5. "
        "Below the threshold, every S must end above 0.5."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=4, m=3, L=2), (0.3, 1.5), 8, 2),
    measure=measure,
    judge=judge,
    rivals={
        "the top level comes first": _reversed_levels,
        "invariance appears whatever the amount of data": lambda data: data.assign(
            value=data["value"].where(data["P"] == data["P"].max(), data["value"] / 10)
        ),
    },
    draw=draw,
    findings=findings,
    protocol="quick",
)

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
from rhm_simulations.measure.means import mean_of
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured, size_at
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import band, colour, legend, log_axes, model_text
from rhm_validation.prose import listed
from rhm_validation.verdicts import Verdict, between, decisive, every, interval, skipped

MODEL = rhm.Model(v=9, m=6, L=3)
_LATER = 1.1


def recorded(model: rhm.Model, P: int, seed: int, steps: int) -> dict[str, Any]:
    """Rows of step, level, and S of the logits and of the softmax. Level 0 is the test error."""
    when = sorted({round(x) for x in np.geomspace(steps / 100, steps, 21)} - {0})
    history = sim.train(
        rhm.Grammar.random(model, seed),
        P,
        seed,
        stop_loss=1e-30,
        max_steps=steps,
        record=["error", "sensitivity"],
        record_steps=when,
        record_layers=["output", "softmax"],
    ).history
    errors, swaps = (history[history["quantity"] == x] for x in ("error", "sensitivity"))
    table = swaps.pivot(index=["step", "level"], columns="layer", values="value")
    rows = [(*key, x["output"], x["softmax"]) for key, x in table.iterrows()]
    relative = errors["value"] / (1 - 1 / model.n_classes)
    rows += [(step, 0, x, x) for step, x in zip(errors["step"], relative, strict=True)]
    return {"rows": sorted([int(a), int(b), float(c), float(d)] for a, b, c, d in rows)}


RECORDED = Measurement("dynamics.softmax", recorded)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    ratios: Sequence[float] = (0.5, 8)
    steps: int = 4000
    grammars: int = 6
    seed: int = 100


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    model, p_star = settings.model, rhm.p_star(settings.model)
    calls = [
        {"model": model, "P": round(ratio * p_star), "seed": seed, "steps": settings.steps}
        for ratio in settings.ratios
        for seed in range(settings.seed, settings.seed + settings.grammars)
    ]
    results = zip(calls, measured(runner, RECORDED, calls, "Dynamics"), strict=True)
    rows = [(x["P"], x["seed"], *row) for x, found in results for row in found["rows"]]
    table = pd.DataFrame(rows, columns=["P", "seed", "step", "level", "value", "softmax"])
    return table.assign(model=label(model), p_star=p_star)


def _shown(data: pd.DataFrame) -> str:
    """The column of S. Tables of release 0.2 have only that of the logits."""
    return "softmax" if "softmax" in data else "value"


def _halfway(data: pd.DataFrame) -> pd.DataFrame:
    """At the largest P, the step at which each curve is halfway down: by grammar and level."""
    curves, S = data[data["P"] == data["P"].max()].groupby(["seed", "level"]), _shown(data)
    steps = {key: size_at(x["step"], x[S], (x[S].iloc[0] + x[S].iloc[-1]) / 2) for key, x in curves}
    return pd.Series(steps).unstack()


def _ends(data: pd.DataFrame, P: int, column: str) -> pd.DataFrame:
    last = data[(data["P"] == P) & (data["step"] == data["step"].max())]
    return last.groupby("level")[column].agg(["mean", "sem"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    steps, name = _halfway(data), "levels that do not come after the one beneath"
    delays = [
        interval(
            f"ln(halfway step of level {high} / that of level {low})",
            *mean_of(np.log(steps[high] / steps[low])),
            low=math.log(_LATER),
            freedom=len(steps) - 1,
        )
        for low, high in pairwise(steps.columns[1:])
    ]
    if "softmax" in data:
        yield from every(name, delays)
    else:
        yield decisive(skipped(name, "the table has only the logits"))
    for side, P, limits in (
        ("above", data["P"].max(), (0, 0.5)),
        ("below", data["P"].min(), (0.5, math.inf)),
    ):
        for level, (mean, error) in _ends(data, P, _shown(data)).drop(0).iterrows():
            yield between(
                f"{side} the threshold: final S at level {level}", mean, *limits, stderr=error
            )


def _curves(data: pd.DataFrame, ax: Axes, *, P: int) -> None:
    for level, rows in data[data["P"] == P].groupby("level"):
        curve = rows.groupby("step")[_shown(data)].agg(["mean", "sem"])
        name = f"synonyms of level {level}" if level else "relative test error"
        shade, dashes = (colour(level - 1), ":") if level else ("black", "--")
        band(ax, curve.index, curve["mean"], curve["sem"], shade, ls=dashes, label=name)
    measured_on = "softmax" if "softmax" in data else "logits"
    log_axes(ax, "training step", f"sensitivity of the {measured_on}", log_y=False)
    title = f"{model_text(data['model'].iloc[0])}, $P$ = {P / data['p_star'].iloc[0]:.2g} $P^*$"
    ax.set(ylim=(-0.03, 1.1), title=title)
    legend(ax)


def draw(data: pd.DataFrame) -> Drawing:
    sizes = {"above": data["P"].max(), "below": data["P"].min()}
    panels = {name: partial(_curves, P=P) for name, P in sizes.items()}
    return Drawing(panels, columns=2, height=2.4, mosaic=[["below", "above"]], legend_columns=4)


def findings(data: pd.DataFrame) -> str:
    steps = np.exp(np.log(_halfway(data)).mean())
    above, below = (_ends(data, P, "softmax")["mean"] for P in (data["P"].max(), data["P"].min()))
    logits = _ends(data, data["P"].max(), "value")["mean"]
    return (
        f"Above the threshold, the sensitivities to levels {listed(steps.index[1:])} are halfway "
        f"down at steps {listed(steps[1:], '.0f')}, and the test error at step {steps[0]:.0f}. "
        f"They end at {listed(above[1:], '.2f')}. Below the threshold they end at "
        f"{listed(below[1:], '.2f')}, with a relative test error of {below[0]:.2f}. "
        f"Above it the logits' own sensitivities end at {listed(logits[1:], '.2f')}: a swap can "
        "change them and leave the prediction as it was. This is one model, and one size above "
        "the threshold. Bands are one standard error."
    )


def _all_at_once(data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(softmax=data.groupby(["P", "seed", "step"])["softmax"].transform("first"))


CLAIM = Claim(
    name="dynamics",
    statement="With enough data, a CNN's prediction becomes invariant from the bottom level up.",
    method=(
        "The sensitivity S of the output's softmax to each level's synonyms is recorded while a "
        "CNN trains, on one set below its threshold and one above. Above, each level's S must be "
        "halfway from its first value to its last at least 1.1 times as late as that of the level "
        "beneath it, by a 95% interval paired by grammar."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=4, m=3, L=2), (0.3, 1.5), 8, 2),
    measure=measure,
    judge=judge,
    rivals={
        "all levels come at once, with the fall of the test error": _all_at_once,
        "invariance appears whatever the amount of data": lambda data: data.assign(
            softmax=data["softmax"].where(data["P"] == data["P"].max(), data["softmax"] / 10)
        ),
    },
    draw=draw,
    findings=findings,
    protocol="quick",
)

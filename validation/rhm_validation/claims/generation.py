"""The validity of a causal model's strings, level by level, as it sees more inputs."""

from dataclasses import dataclass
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
from rhm_theory.grammars.sources import model_of, seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured, size_at
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, colour, legend, log_axes, model_text, points
from rhm_validation.prose import listed
from rhm_validation.references import CREATIVITY, LANGUAGE
from rhm_validation.verdicts import Verdict, every, interval

MODEL = rhm.Model(v=8, m=2, L=3)
_STEPS = sorted({round(2 ** (k / 2)) for k in range(60)})
_TOO_RARE = 0.04
"""With fewer strings valid at the level below, a level cannot be measured, and counts as chance."""


def validity(grammar: rhm.Grammar, P: int, batch_size: int, seed: int) -> dict[str, Any]:
    options: Any = {"batch_size": batch_size, "record": ["validity"], "record_steps": _STEPS}
    gpt = sim.Learner("gpt", task="next_token", online=True, test_size=256, **options)
    run = sim.train(grammar, P, seed, learner=gpt)
    if run.status != "converged":
        raise rhm.InputError(f"The run on the grammar of seed {seed} ended as {run.status}.")
    rows = run.history.rename(columns={"inputs": "P", "value": "validity"})
    return {name: rows[name].tolist() for name in ("P", "level", "validity", "stderr")}


VALIDITY = Measurement("generation.validity", validity)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    P: int = 96_000
    batch_size: int = 64
    grammars: int = 5
    seed: int = 100


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    model = model_of(settings.model)
    drawn = seeded_grammars(model, settings.grammars, settings.seed)
    sizes = {"P": settings.P, "batch_size": settings.batch_size}
    calls = [{"grammar": grammar, **sizes, "seed": seed} for seed, grammar in drawn.items()]
    found = zip(drawn, measured(runner, VALIDITY, calls, "Generation"), strict=True)
    table = pd.concat([pd.DataFrame(rows).assign(seed=seed) for seed, rows in found])
    levels = [model.levels[-level] for level in table["level"]]
    chance = [x.rules / x.v**x.s for x in levels]
    return table.assign(model=label(model), nodes=[x.nodes for x in levels], chance=chance)


def _progress(data: pd.DataFrame) -> pd.DataFrame:
    """Adds each level's validity per node, given the level below: 0 at chance, and 1 at best."""
    below = data.groupby(["seed", "P"])["validity"].shift(fill_value=1)
    per_node = (data["validity"] / below.where(below >= _TOO_RARE)) ** (1 / data["nodes"])
    return data.assign(progress=((per_node - data["chance"]) / (1 - data["chance"])).fillna(0))


def _sizes(data: pd.DataFrame) -> pd.DataFrame:
    """The P at which the progress is one half, with a row for each seed and a column by level."""
    curves = _progress(data).groupby(["seed", "level"])
    return pd.Series({key: size_at(x["P"], 1 - x["progress"], 0.5) for key, x in curves}).unstack()


def judge(data: pd.DataFrame) -> list[Verdict]:
    logs, rows = np.log2(_sizes(data)), []
    for low, high in pairwise(logs.columns):
        name = f"doublings of P from level {low} to level {high}"
        rows.append(interval(name, *mean_of(logs[high] - logs[low]), low=1, freedom=len(logs) - 1))
    return every("levels that need less than twice the inputs of the level below", rows)


def _compounding(data: pd.DataFrame) -> pd.DataFrame:
    by_size = data.groupby(["seed", "P"])
    power = by_size["nodes"].cumsum() / by_size["nodes"].transform("first")
    return data.assign(validity=by_size["validity"].transform("first") ** power)


def _by_level(data: pd.DataFrame, ax: Axes, column: str, name: str) -> None:
    for k, (level, rows) in enumerate(data.groupby("level")):
        at = rows.groupby("P")[column].agg(["mean", "sem"])
        points(ax, at.index, at["mean"], at["sem"], k, f"level {level}", ls=":", mfc="none")
    log_axes(ax, "inputs seen $P$", name, log_y=False)


def _validity(data: pd.DataFrame, ax: Axes) -> None:
    rival = _compounding(data).groupby(["P", "level"])["validity"].mean().unstack()
    for k, level in enumerate(rival.columns[1:], 1):
        ax.plot(rival[level], color=colour(k), ls="--", lw=0.8)
    ax.plot([], [], color=GREY, ls="--", lw=0.8, label="if level 1's errors compounded")
    _by_level(data, ax, "validity", "share of valid strings")
    legend(ax, title=model_text(data["model"].iloc[0]))


def _per_node(data: pd.DataFrame, ax: Axes) -> None:
    _by_level(_progress(data), ax, "progress", "validity per node, above chance")
    ax.axhline(0.5, color=GREY, lw=0.5, zorder=0)
    legend(ax)


def findings(data: pd.DataFrame) -> str:
    logs = np.log2(_sizes(data))
    factors = (f"{2 ** (logs[b] - logs[a]).mean(skipna=False):.1f}" for a, b in pairwise(logs))
    return (
        f"Levels {listed(logs)} are learnt after {listed(2 ** logs.mean(skipna=False), ',.0f')} "
        f"inputs (geometric means over {len(logs)} grammars), so the factors between them are "
        f"{listed(factors)}. This is one small model, whose {MODEL.p_max:,} strings recur in "
        "training. So it shows the order in which the levels are learnt, and not that new strings "
        "are made, nor a sample complexity."
    )


CLAIM = Claim(
    name="generation",
    statement="A causal model's strings become valid level by level as it sees more inputs.",
    method=(
        "The transformer gpt learns to predict next tokens online, so P counts both its inputs and "
        "its time. As it trains it generates strings, which are valid at a level if that level's "
        "symbols can yield them. Higher levels would be valid later even if all errors were "
        "independent, because errors compound. So each level is scored per node, among the strings "
        "that are valid at the level below, and is learnt when that score is half way from chance "
        "to 1. Each level must need at least twice the inputs of the one below, by a 95% interval "
        "over grammars. A level counts as at chance while under 4% of the strings are valid at the "
        "level below."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=4, m=2, L=2), P=32, batch_size=16, grammars=1),
    measure=measure,
    judge=judge,
    rivals={
        "all nodes err independently and equally often, and errors compound": _compounding,
        "validity rises at all levels together": lambda data: data.assign(
            validity=data.groupby(["seed", "P"])["validity"].transform("first")
        ),
    },
    draw=lambda _: Drawing(
        {"validity": _validity, "per_node": _per_node}, columns=2, legend_columns=4
    ),
    findings=findings,
    references=(LANGUAGE, CREATIVITY),
    protocol="quick",
)

"""The validity of a causal and of a masked model's strings, level by level, against the data."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_validation import Comparison

SOURCE = "later"

MODEL = rhm.Model(v=8, m=2, L=3)
INPUTS = 96_000
SEEDS = range(100, 105)
MASKED_MODEL = rhm.Model(v=8, m=3, L=3)
SIZES = (90, 270, 810, 2430)


def validity(model: rhm.Model, seed: int) -> pd.DataFrame:
    """The share of generated strings that are valid at each level, after P inputs."""
    run = sim.train(
        rhm.Grammar.random(model, seed),
        INPUTS,
        seed,
        learner="gpt",
        task="next_token",
        online=True,
        batch_size=64,
        test_size=256,
        record=["validity"],
        record_steps=sorted({round(2 ** (k / 2)) for k in range(60)}),
    )
    if run.status != "converged":
        raise rhm.InputError(f"The run of seed {seed} ended as {run.status}. Lower its rate.")
    table = run.history.rename(columns={"inputs": "P", "value": "validity"})
    return with_nodes(table[["P", "level", "validity", "stderr"]], model)


def masked_validity(model: rhm.Model, seed: int, P: int) -> pd.DataFrame:
    """The same for a masked model, at its best validation loss on a training set of size P."""
    learner = sim.Learner("transformer", task="masked", batch_size=64, test_size=1024)
    run = sim.train(rhm.Grammar.random(model, seed), P, seed, learner=learner)
    scores = run.score_samples(2000)
    table = pd.DataFrame(scores.valid.items(), columns=["level", "validity"])
    return with_nodes(table, model).assign(copies=scores.copies, status=run.status)


def with_nodes(table: pd.DataFrame, model: rhm.Model) -> pd.DataFrame:
    """Add each level's number of nodes, and the chance that a random tuple is one of its rules."""
    levels = [model.levels[-level] for level in table["level"]]
    return table.assign(
        nodes=[level.nodes for level in levels],
        chance=[level.rules / level.v**level.s for level in levels],
    )


def measure(**run: Any) -> pd.DataFrame:
    calls = [{"model": MODEL, "seed": seed} for seed in SEEDS]
    return validation.measure_each(validity, calls, **run)


def measure_masked(**run: Any) -> pd.DataFrame:
    calls = [{"model": MASKED_MODEL, "seed": seed, "P": P} for seed in SEEDS[:3] for P in SIZES]
    return validation.measure_each(masked_validity, calls, **run)


TABLES = {"generation": measure, "generation_masked": measure_masked}


def predicted_size(level: Any) -> Any:
    """v m^(ℓ+1) / (1 − f), for ℓ ≥ 2."""
    rules = MASKED_MODEL.levels[0]
    return rules.v * rules.m ** (level + 1) / (1 - rules.m / rules.v ** (rules.s - 1))


def with_progress(table: pd.DataFrame) -> pd.DataFrame:
    """Add each level's validity per node, given the level below: 0 at chance, and 1 at best.

    While under 4% of the strings are valid at the level below, a level counts as at chance.
    """
    below = table.groupby(["seed", "P"])["validity"].shift(fill_value=1)
    per_node = (table["validity"] / below.where(below >= 0.04)) ** (1 / table["nodes"])
    progress = (per_node - table["chance"]) / (1 - table["chance"])
    return table.assign(progress=progress.fillna(0))


def sizes_by_level(table: pd.DataFrame) -> pd.DataFrame:
    """Where the progress is one half, with a row for each grammar and a column for each level."""
    curves = with_progress(table).groupby(["seed", "level"])
    sizes = curves.apply(lambda rows: validation.size_at(rows["P"], 1 - rows["progress"], 0.5))
    return sizes.unstack()


def compare(generation: pd.DataFrame, generation_masked: pd.DataFrame) -> list[Comparison]:
    doublings = np.log2(sizes_by_level(generation)).diff(axis=1).iloc[:, 1:]
    masked = sizes_by_level(generation_masked).iloc[:, 1:]
    excess = np.log2(masked / predicted_size(masked.columns))
    return [
        Comparison.worst(
            "Doublings of P from one level to the next",
            doublings.mean(skipna=False),
            doublings.sem(),
            len(doublings) - 1,
            at_least=1,
        ),
        Comparison.worst(
            "Masked: doublings of P above the published law",
            excess.mean(skipna=False),
            excess.sem(),
            len(excess) - 1,
            at_least=-1,
            at_most=1,
        ),
    ]


def draw(generation: pd.DataFrame, generation_masked: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(6.8, 2.6), sharey=True, layout="constrained")
    panels = {"causal: inputs seen": generation, "masked: training-set size": generation_masked}
    for ax, (label, table) in zip(axes, panels.items(), strict=True):
        for level, rows in with_progress(table).groupby("level"):
            means = rows.groupby("P")["progress"].agg(["mean", "sem"])
            ax.errorbar(means.index, "mean", "sem", data=means, fmt="o:", label=f"level {level}")
        ax.axhline(0.5, color="grey", lw=0.5)
        ax.set(xscale="log", xlabel=f"{label} $P$", ylabel="validity per node, above chance")
    for level in (2, 3):
        ax.axvline(predicted_size(level), color=f"C{level - 1}")
    axes[0].legend()
    ax.set_title("solid lines: the predicted sizes")
    return figure

"""Overparameterisation does no harm.

Two-layer networks of growing width are trained on one amount of data with some labels flipped.
Narrow ones cannot fit it, so here the errors are read at convergence or after a fixed number of
steps, whichever comes first. The test labels are the true ones.
"""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.runs.runner import Runner
from rhm_simulations.runs.sweep_file import Grid
from rhm_simulations.runs.sweeps import grid_runs
from rhm_validation.experiments import label
from rhm_validation.verdicts import Verdict, between

MODEL = rhm.Model(v=8, m=3, L=3)
WIDTHS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)


def measure(
    runner: Runner,
    *,
    model: rhm.Model = MODEL,
    P: int = 1024,
    widths: Sequence[int] = WIDTHS,
    label_noise: float = 0.2,
    steps: int = 20_000,
    grammars: int = 5,
) -> pd.DataFrame:
    learners = [
        sim.Learner("shallow", width=H, label_noise=label_noise, max_steps=steps) for H in widths
    ]
    runs = grid_runs(
        Grid([(model, "random")], learners, {"P": [P]}, grammars, 0, []), runner, "Widths"
    )
    table = (
        runs[runs["status"].isin(["converged", "out_of_steps"])]
        .groupby("width")
        .agg(
            error=("last_test_error", "mean"),
            stderr=("last_test_error", "sem"),
            train_error=("train_error", "mean"),
            train_stderr=("train_error", "sem"),
            converged=("test_error", "count"),
            runs=("status", "size"),
        )
    )
    return table.reset_index().assign(model=label(model), P=P, label_noise=label_noise)


def first_fit(data: pd.DataFrame) -> float:
    """The smallest width whose mean training error is below 0.1%."""
    return float(data.loc[data["train_error"] < 1e-3, "width"].astype(float).min())


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    width = first_fit(data)
    yield between("width that first fits the training set", width, high=data["width"].max())
    at_fit, widest = data[data["width"] == width], data.iloc[-1]
    change = widest["error"] - at_fit["error"].mean()
    error = math.hypot(widest["stderr"], at_fit["stderr"].mean())
    yield between(
        "test error of the widest, less that at the first fit", change, high=0, stderr=error
    )

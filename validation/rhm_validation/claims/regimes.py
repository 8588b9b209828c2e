"""From feature learning to the lazy regime: the test error against output scale and width."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.sweeps.grid import grid_runs
from rhm_simulations.sweeps.sweep_file import Grid
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import label
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import legend, log_axes, model_text, points
from rhm_validation.references import DERIVED
from rhm_validation.verdicts import Verdict, between

MODEL = rhm.Model(v=5, m=5, L=3)
_ALPHA_AXIS = r"output scale $\alpha$"
_FITTED = 0.01


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    P: int = 1250
    scales: Sequence[float] = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
    widths: Sequence[int] = (8, 12, 16, 24, 32, 48, 64, 128, 256)
    steps: int = 8000
    grammars: int = 3
    seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    model, P = settings.model, settings.P
    grammars = seeded_grammars(model, settings.grammars, settings.seed).values()
    lazy = np.mean([rhm.lazy_error(x, P) for x in grammars])
    learners = [
        sim.Learner(width=H, output_scale=alpha, max_steps=settings.steps)
        for H in settings.widths
        for alpha in settings.scales
    ]
    grid = Grid([(model, "random")], learners, {"P": [P]}, settings.grammars, settings.seed, [])
    runs = grid_runs(grid, runner, "Widths and output scales")
    diverged = runs["status"] == "diverged"
    read = runs[["last_relative_error", "train_error"]].mask(diverged, axis=0)
    groups = runs.assign(**read, diverged=diverged).groupby(["width", "output_scale"])
    table = groups.agg(
        error=("last_relative_error", "mean"),
        stderr=("last_relative_error", "sem"),
        train_error=("train_error", "mean"),
        converged=("test_error", "count"),
        diverged=("diverged", "sum"),
        runs=("status", "size"),
    )
    return table.reset_index().assign(model=label(model), P=P, lazy_error=lazy)


def _widest(data: pd.DataFrame) -> pd.DataFrame:
    return data[data["width"] == data["width"].max()]


def _first_fit(data: pd.DataFrame) -> pd.Series:
    """For each α, the least width that fits the training set, or NaN if none does."""
    return (
        data["width"]
        .astype(float)
        .where(data["train_error"] <= _FITTED)
        .groupby(data["output_scale"])
        .min()
    )


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    widest, lazy = _widest(data), data["lazy_error"].iloc[0]
    first, last = widest.iloc[0], widest.iloc[-1]
    name = "widest network: relative error at the"
    yield between(
        f"{name} largest α",
        last["error"],
        lazy - 0.07,
        lazy + 0.07,
        prediction=lazy,
        stderr=last["stderr"],
    )
    yield between(f"{name} smallest α", first["error"], high=lazy / 2, stderr=first["stderr"])
    fits = _first_fit(data)
    yield between(
        "width that first fits: largest α over smallest α", fits.iloc[-1] / fits.iloc[0], low=1.5
    )


def _scale(data: pd.DataFrame, ax: Axes) -> None:
    widths = sorted(data["width"].unique())[::-2][:3]
    for k, H in enumerate(widths):
        rows = data[data["width"] == H]
        points(ax, rows["output_scale"], rows["error"], rows["stderr"], k, f"$H$ = {H}", ls=":")
    ax.axhline(data["lazy_error"].iloc[0], color="black", label="NTK, predicted")
    log_axes(ax, _ALPHA_AXIS, "relative test error", log_y=False)
    ax.set(ylim=(0, 1.03), title=f"{model_text(data['model'].iloc[0])}, $P$ = {data['P'].iloc[0]}")
    legend(ax, loc="lower right")


def _phases(data: pd.DataFrame, ax: Axes) -> None:
    errors = data.pivot(index="width", columns="output_scale", values="error")
    edges = [_log_edges(errors.columns), _log_edges(errors.index)]
    mesh = ax.pcolormesh(
        *edges, errors.to_numpy(), vmin=0, vmax=1, cmap="viridis_r", rasterized=True
    )
    fits = _first_fit(data)
    ax.plot(
        fits.index,
        fits,
        "o-",
        color="white",
        mec="black",
        mew=0.5,
        label="training set first fitted",
    )
    log_axes(ax, _ALPHA_AXIS, "width $H$")
    ax.figure.colorbar(mesh, ax=ax, location="top", label="relative test error")
    legend(ax, loc="upper left", frameon=True, facecolor="0.8")


def _log_edges(centres: pd.Index) -> list[float]:
    logs = np.log(centres.to_numpy(float))
    padded = (
        np.pad(logs, 1, "reflect", reflect_type="odd") if len(logs) > 1 else logs + np.arange(-1, 2)
    )
    return [math.exp(x) for x in (padded[1:] + padded[:-1]) / 2]


def findings(data: pd.DataFrame) -> str:
    widest, fits = _widest(data), _first_fit(data)
    first, last = widest.iloc[0], widest.iloc[-1]
    return (
        f"At width {last['width']} the relative error rises from {first['error']:.2f} at α = "
        f"{first['output_scale']:g} to {last['error']:.2f} at α = {last['output_scale']:g}, where "
        f"the theory of the NTK predicts {last['lazy_error']:.2f}. The width that first fits the "
        f"training set rises from {fits.iloc[0]:g} to {fits.iloc[-1]:g}. Of the "
        f"{data['runs'].sum()} runs, {data['converged'].sum()} reached the stop loss, and the "
        f"others were read at their last step. Diverged runs are left out: there were "
        f"{data['diverged'].sum() or 'none'}."
    )


CLAIM = Claim(
    name="regimes",
    statement="The same CNN beats its kernel only while it learns features.",
    method=(
        "The network's output is α times its change since initialisation, so a large α keeps the "
        "weights near their start. The cross-entropy then falls slowly, so errors are read at "
        "convergence or after a fixed number of steps. The widest network must come within 0.07 "
        "of the NTK's predicted error at the largest α, and have under half that error at the "
        "smallest. A width fits the training set if it errs on at most 1% of it by then, and a "
        "lazy "
        "network must need at least 1.5 times the width."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=3, m=3, L=2), 30, (0.3, 30), (4, 32), 200, 2),
    measure=measure,
    judge=judge,
    rivals={
        "the error is the kernel's at every α": lambda data: data.assign(error=data["lazy_error"]),
        "the network learns at every α": lambda data: data.assign(error=0.05),
        "every width fits": lambda data: data.assign(train_error=0.0),
    },
    draw=lambda _: Drawing({"scale": _scale, "phases": _phases}, columns=2, height=3.1),
    findings=findings,
    references=(DERIVED,),
    protocol="quick",
)

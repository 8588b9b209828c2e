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
from rhm_validation.references import CANATAR, DERIVED, LAZY_TRAINING
from rhm_validation.verdicts import Verdict, decisive, every, interval, positive, skipped

MODEL = rhm.Model(v=4, m=4, L=3)
_ALPHA_AXIS = r"output scale $\alpha$"
_BETTER, _NO_BETTER = -0.2, -0.1


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    P: int = 640
    scales: Sequence[float] = (0.1, 1, 10, 100)
    widths: Sequence[int] = (16, 32, 64, 128)
    steps: int = 60_000
    grammars: int = 5
    seed: int = 2000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    model, P = settings.model, settings.P
    grammars = seeded_grammars(model, settings.grammars, settings.seed)
    lazy = pd.Series({seed: rhm.lazy_error(x, P) for seed, x in grammars.items()})
    learners = [
        sim.Learner(width=H, output_scale=alpha, max_steps=settings.steps)
        for H in settings.widths
        for alpha in settings.scales
    ]
    grid = Grid([(model, "random")], learners, {"P": [P]}, settings.grammars, settings.seed, [])
    runs = grid_runs(grid, runner, "Widths and output scales")
    diverged = runs["status"] == "diverged"
    read = runs[["last_relative_error", "train_error"]].mask(diverged, axis=0)
    gap = read["last_relative_error"] - runs["seed"].map(lazy)
    groups = runs.assign(**read, diverged=diverged, gap=gap).groupby(["width", "output_scale"])
    table = groups.agg(
        error=("last_relative_error", "mean"),
        stderr=("last_relative_error", "sem"),
        gap_stderr=("gap", "sem"),
        train_error=("train_error", "mean"),
        converged=("test_error", "count"),
        diverged=("diverged", "sum"),
        runs=("status", "size"),
    )
    return table.reset_index().assign(model=label(model), P=P, lazy_error=lazy.mean())


def _widest(data: pd.DataFrame) -> pd.DataFrame:
    return data[data["width"] == data["width"].max()]


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    widest, name = _widest(data), "ends of the range of α at which the claim fails"
    ends, finished = widest.iloc[[0, -1]], widest[widest["converged"] == widest["runs"]]
    if len(finished) > 1:
        low, high = finished.iloc[0], finished.iloc[-1]
        yield positive(
            "widest network: rise of the error over the α at which every run converged",
            high["error"] - low["error"],
            math.hypot(high["stderr"], low["stderr"]),
        )
    if (ends["converged"] < ends["runs"]).any() or "gap_stderr" not in data:
        yield decisive(skipped(name, "it needs the widest network's runs at both ends to converge"))
        return
    rows = [
        interval(
            f"widest network, α = {x.output_scale:g}: relative error less the kernel's",
            x.error - x.lazy_error,
            x.gap_stderr,
            freedom=x.runs - 1,
            **limit,
        )
        for x, limit in zip(
            ends.itertuples(), ({"high": _BETTER}, {"low": _NO_BETTER}), strict=True
        )
    ]
    yield from every(name, rows)


def _scale(data: pd.DataFrame, ax: Axes) -> None:
    for k, H in enumerate(sorted(data["width"].unique())[::-1][:3]):
        rows = data[data["width"] == H]
        x, unfinished = rows["output_scale"] * 1.15 ** (1 - k), rows["converged"] < rows["runs"]
        points(ax, x, rows["error"], rows["stderr"], k, f"$H$ = {H}", ls=":")
        points(ax, x[unfinished], rows["error"][unfinished], None, k, mfc="white")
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
    unfinished = data[data["converged"] < data["runs"]]
    at = unfinished["output_scale"], unfinished["width"]
    ax.plot(*at, "kX", ms=6, mfc="white", mew=0.5, label="some runs not converged")
    log_axes(ax, _ALPHA_AXIS, "width $H$")
    ax.set_yticks(errors.index, errors.index.astype(str))
    ax.set_yticks([], minor=True)
    ax.figure.colorbar(mesh, ax=ax, location="top", label="relative test error")
    legend(ax, below=True)


def _log_edges(centres: pd.Index) -> list[float]:
    logs = np.log(centres.to_numpy(float))
    padded = (
        np.pad(logs, 1, "reflect", reflect_type="odd") if len(logs) > 1 else logs + np.arange(-1, 2)
    )
    return [math.exp(x) for x in (padded[1:] + padded[:-1]) / 2]


def findings(data: pd.DataFrame) -> str:
    widest = _widest(data)
    first, last = widest.iloc[0], widest.iloc[-1]
    return (
        f"At width {last['width']} the relative error rises from {first['error']:.2f} at α = "
        f"{first['output_scale']:g} to {last['error']:.2f} at α = {last['output_scale']:g}, where "
        f"the theory of the NTK predicts {last['lazy_error']:.2f}. Of its {widest['runs'].sum()} "
        f"runs, {widest['converged'].sum()} reached the stop loss, as did "
        f"{data['converged'].sum()} of all {data['runs'].sum()}. The others were read at their "
        "last step, and are marked in the figure, whose first panel has the three widest. "
        "Diverged runs are left out: "
        f"there were {data['diverged'].sum() or 'none'}."
    )


CLAIM = Claim(
    name="regimes",
    statement="In one model and at one P, a CNN beats its kernel only at a small output scale.",
    method=(
        "The network's output is α times its change since initialisation, so a large α keeps the "
        "weights near their start. The widest network's relative error is compared with that "
        "predicted for its NTK, paired by grammar. By 95% intervals it must be at least 0.2 lower "
        "at the smallest α, and at most 0.1 lower at the largest. Unless all those runs converge, "
        "nothing is decided."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=3, m=3, L=2), 30, (0.3, 30), (4, 32), 200, 2),
    measure=measure,
    judge=judge,
    rivals={
        "a large α only slows training, and the final error is the same": lambda data: data.assign(
            error=data.groupby("width")["error"].transform("first")
        ),
        "the error is the kernel's at every α": lambda data: data.assign(error=data["lazy_error"]),
    },
    draw=lambda _: Drawing({"scale": _scale, "phases": _phases}, columns=2, height=3.1),
    findings=findings,
    references=(LAZY_TRAINING, CANATAR, DERIVED),
    protocol="quick",
)

"""The test error against the width, through the point where the training set is first fitted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import Measured
from rhm_simulations.sweeps.grid import grid_runs
from rhm_simulations.sweeps.sweep_file import Grid
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, legend, log_axes, model_text, points
from rhm_validation.prose import plus_minus
from rhm_validation.references import DOUBLE_DESCENT
from rhm_validation.verdicts import Verdict, between, decisive, every, interval, skipped

MODEL = rhm.Model(v=8, m=3, L=3)
_BY_GRAMMAR = "error_of_grammar_"


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    P: int = 1024
    widths: Sequence[int] = (4, 8, 12, 16, 24, 64, 512)
    label_noise: float = 0.2
    steps: int = 20_000
    grammars: int = 30
    seed: int = 200


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    model, P, noise = settings.model, settings.P, settings.label_noise
    learners = [
        sim.Learner("shallow", width=H, label_noise=noise, max_steps=settings.steps)
        for H in settings.widths
    ]
    grid = Grid([(model, "random")], learners, {"P": [P]}, settings.grammars, settings.seed, [])
    runs = grid_runs(grid, runner, "Widths")
    runs = runs[runs["status"].isin(["converged", "out_of_steps"])]
    table = runs.groupby("width").agg(
        error=("last_test_error", "mean"),
        stderr=("last_test_error", "sem"),
        train_error=("train_error", "mean"),
        train_stderr=("train_error", "sem"),
        converged=("test_error", "count"),
        runs=("status", "size"),
    )
    by_grammar = runs.pivot(index="width", columns="seed", values="last_test_error")
    table = table.assign(model=label(model), P=P, label_noise=noise)
    return table.join(by_grammar.add_prefix(_BY_GRAMMAR)).reset_index()


def _first_fit(data: pd.DataFrame) -> float:
    """The smallest width whose mean training error is below 0.1%."""
    return float(data.loc[data["train_error"] < 1e-3, "width"].astype(float).min())


def _before_the_fit(data: pd.DataFrame) -> tuple[float, float]:
    """The last width that does not fit, and the largest that is at most half of it."""
    widths = data["width"].astype(float)
    last = widths[widths < _first_fit(data)].max()
    return last, widths[widths <= last / 2].max()


def _change(data: pd.DataFrame, start: float, end: float) -> Measured:
    """The test error at width `end` less that at `start`, paired by grammar if the table allows."""
    rows = data.set_index(data["width"].astype(float)).reindex([start, end])
    by_grammar = rows.filter(like=_BY_GRAMMAR)
    stderr = math.hypot(*rows["stderr"]) if by_grammar.empty else by_grammar.diff().iloc[1].sem()
    return Measured(rows["error"].diff().iloc[1], stderr)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    fit, widest, (last, half) = _first_fit(data), data["width"].max(), _before_the_fit(data)
    yield between("width that first fits the training set", fit, high=widest)
    name = "sides of the peak on which the error is not lower"
    if math.isnan(half) or fit == widest:
        yield decisive(skipped(name, "it needs widths on both sides of the first fit"))
        return
    sides = {
        "rise: test error at the last width that does not fit, less that at half of it": (
            half,
            last,
        ),
        "fall: test error at the first fit, less the widest's": (widest, fit),
    }
    freedom = data["runs"].min() - 1
    rows = [interval(k, *_change(data, *x), low=0, freedom=freedom) for k, x in sides.items()]
    yield from every(name, rows)


def _errors(data: pd.DataFrame, ax: Axes) -> None:
    points(ax, data["width"], data["error"], data["stderr"], 0, "test", ls=":")
    points(ax, data["width"], data["train_error"], data["train_stderr"], 1, "training", ls=":")
    ax.axvline(_first_fit(data), color=GREY, lw=0.8, label="first fit")
    log_axes(ax, "width $H$", "error", log_y=False)
    first = data.iloc[0]
    noise = f"{first['label_noise']:.0%} of labels flipped"
    ax.set_title(f"{model_text(first['model'])}, $P$ = {first['P']}, {noise}")
    legend(ax)


def _paired(data: pd.DataFrame, ax: Axes) -> None:
    _, half = _before_the_fit(data)
    start = data["width"].min() if math.isnan(half) else half
    widths = data.loc[data["width"] >= start / 1.5, "width"]
    changes = pd.DataFrame([_change(data, start, H) for H in widths])
    points(ax, widths, changes["value"], changes["stderr"], 0, ls=":")
    ax.axhline(0, color=GREY, lw=0.5)
    ax.axvline(_first_fit(data), color=GREY, lw=0.8)
    log_axes(ax, "width $H$", f"test error, less that at $H$ = {start:g}", log_y=False)


def findings(data: pd.DataFrame) -> str:
    fit, (last, half), widest = _first_fit(data), _before_the_fit(data), data["width"].max()
    return (
        f"On {data['runs'].max()} grammars, the training set is first fitted at width {fit:g}. "
        f"From width {half:g} to {last:g} the test error changes by "
        f"{plus_minus(*_change(data, half, last), '.3f')}, and from the first fit to width "
        f"{widest} by {plus_minus(*_change(data, fit, widest), '.3f')}. Grammars differ by "
        "more than the height of the peak, so the lower panel shows differences paired by grammar. "
        f"Of the {data['runs'].sum()} runs, {data['converged'].sum()} reached the stop loss, and "
        "the others were read at their last step. They include all those below the first fit, so "
        "the peak and its place may depend on that budget. The lower panel leaves out the "
        "narrowest network, whose error is far above the peak's."
    )


CLAIM = Claim(
    name="double_descent",
    statement=(
        "With noisy labels, the test error rises as the width nears that which fits the training "
        "set, and falls beyond it."
    ),
    method=(
        "Two-layer networks of growing width are trained on one amount of data with some labels "
        "flipped. Narrow ones cannot fit it, so the errors are read at convergence or after a "
        "fixed number of steps, whichever comes first. The test labels are the true ones. Every "
        "width sees the same grammars and data, so differences are paired by grammar. The widths "
        "that are compared are chosen from the training error alone. The 95% intervals of the "
        "rise and of the fall must both be above zero."
    ),
    settings=Settings(),
    tiny=Settings(P=32, widths=(2, 64), steps=300, grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the error falls at every width, with no peak": lambda data: data.assign(
            error=sorted(data["error"], reverse=True)
        ),
        "wider networks overfit": lambda data: data.assign(error=sorted(data["error"])),
    },
    draw=lambda _: Drawing({"errors": _errors, "paired": _paired}, height=2.1),
    findings=findings,
    references=(DOUBLE_DESCENT,),
    protocol="quick",
)

"""The loss of last-token prediction against P, through each level's exact optimum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.sweeps.grid import grid_runs
from rhm_simulations.sweeps.sweep_file import Grid
from rhm_simulations.tasks.base import Target
from rhm_simulations.tasks.registry import LAST_TOKEN
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import Source, model_of
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, size_at
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, P_AXIS, legend, log_axes, model_text, points
from rhm_validation.prose import markdown_table
from rhm_validation.references import LANGUAGE
from rhm_validation.verdicts import Verdict, between

MODEL = rhm.Model(v=12, m=3, L=3)


@dataclass(frozen=True)
class Settings:
    model: Source = MODEL
    sizes: Sequence[int] = tuple(round(8 * 2.5**k) for k in range(10))
    learners: Sequence[str] = ("cnn", "transformer")
    grammars: int = 3
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    source, model = settings.model, model_of(settings.model)
    LAST_TOKEN.target(model, 0.1, None, None)
    learners = [sim.Learner(name, task="token", test_size=2048) for name in settings.learners]
    named = [(source, "random" if source is model else "given")]
    grid = Grid(named, learners, {"P": list(settings.sizes)}, settings.grammars, settings.seed, [])
    runs = grid_runs(grid, runner, "Token prediction")
    floors = [f"floor_{level}" for level in range(model.L + 1)]
    sizes = {
        f"p_star_{level}": LAST_TOKEN.predicted_size(source, Target(0.5, level))
        for level in range(1, model.L + 1)
    }
    table = runs[["learner", "P", "seed", "status", "test_loss", *floors]]
    return table.assign(model=label(model), **sizes)


def _levels(data: pd.DataFrame) -> range:
    return range(1, data.filter(like="floor_").shape[1])


def _mean_curve(rows: pd.DataFrame) -> pd.DataFrame:
    """Only sizes at which every grammar's run converged, so that each mean is over them all."""
    curve = rows.groupby("P")["test_loss"].agg(["mean", "sem", "count"])
    return curve[curve["count"] == rows["seed"].nunique()].reset_index()


def _halfway(rows: pd.DataFrame, level: int) -> float:
    """The geometric mean over grammars of the size that is halfway down that level's step."""
    sizes = [
        size_at(
            x["P"],
            x["test_loss"],
            (x[f"floor_{level}"].iloc[0] + x[f"floor_{level - 1}"].iloc[0]) / 2,
        )
        for _, x in rows.groupby("seed")
    ]
    return float(np.exp(np.log(sizes).mean()))


def _left(rows: pd.DataFrame) -> pd.Series:
    """The excess over the floor at the largest P, in units of the last step."""
    last, top = rows[rows["P"] == rows["P"].max()], _levels(rows)[-1]
    floor, before = last[f"floor_{top}"], last[f"floor_{top - 1}"]
    return (last["test_loss"] - floor) / (before - floor)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for name, rows in data.groupby("learner", sort=False):
        for level in _levels(data):
            ratio = _halfway(rows, level) / rows[f"p_star_{level}"].iloc[0]
            yield between(
                f"{name}: size halfway down step {level}, over that level's P*", ratio, 0.3, 10
            )
        left, quantity = (
            _left(rows),
            f"{name}: share of the last step that is left at the largest P",
        )
        yield between(quantity, left.mean(skipna=False), high=0.25, prediction=0, stderr=left.sem())


def _panel(data: pd.DataFrame, ax: Axes) -> None:
    for k, (name, rows) in enumerate(data.groupby("learner", sort=False)):
        curve = _mean_curve(rows)
        points(ax, curve["P"], curve["mean"], curve["sem"], k, name, ls=":")
    floors = data.drop_duplicates("seed").filter(like="floor_").mean()
    edges = [data["P"].min() / 1.5, *data.filter(like="p_star_").iloc[0], data["P"].max() * 1.5]
    ax.stairs(
        floors,
        edges,
        baseline=None,
        color="black",
        label=r"exact $L_\ell$, from that level's $P^*$",
    )
    for level, floor in enumerate(floors):
        ax.axhline(floor, color=GREY, lw=0.3, zorder=0)
        ax.annotate(f"$L_{level}$", (1, floor), xycoords=("axes fraction", "data"), va="center")
    log_axes(ax, P_AXIS, "test loss (nats)")
    ax.set_title(model_text(data["model"].iloc[0]))
    legend(ax, loc="lower left")


def findings(data: pd.DataFrame) -> str:
    learners = dict(list(data.groupby("learner", sort=False)))
    rows = [
        [str(level), f"{data[f'p_star_{level}'].iloc[0]:.0f}"]
        + [f"{_halfway(x, level):.0f}" for x in learners.values()]
        for level in _levels(data)
    ]
    return (
        "The loss falls smoothly: at this m the steps overlap, and there are no flat plateaus. "
        "These are the sizes at which it is halfway down each step.\n\n"
        + markdown_table(["Step", "Exact P* of the token pair", *learners], rows)
    )


CLAIM = Claim(
    name="staircase",
    statement="Without labels, the loss descends through each level's exact optimum as P grows.",
    method=(
        "Networks predict the last token, and stop on a validation set. L_ℓ is a grammar's exact "
        "best loss from the tokens under the level-ℓ ancestor. The loss must be halfway from "
        "L_(ℓ−1) to L_ℓ at 0.3 to 10 times the exact P* of two tokens that meet at level ℓ. At the "
        "largest P, at most a quarter of the last step may be left."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=6, m=2, L=2), (8, 200), ("cnn",), 2),
    measure=measure,
    judge=judge,
    rivals={
        "only the nearest token is ever used": lambda data: data.assign(
            test_loss=np.maximum(data["test_loss"], data["floor_1"])
        ),
        "all levels are learnt at once": lambda data: data.assign(
            test_loss=data["floor_0"].where(data["P"] < 3000, data["floor_3"])
        ),
    },
    draw=one_panel(_panel),
    findings=findings,
    references=(LANGUAGE,),
    takes_grammars=True,
    protocol="quick",
)

"""A trained two-layer network against its kernel: whole curves, and shares of P_max."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.sweeps.grid import grid_runs
from rhm_simulations.sweeps.sweep_file import Grid
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.lazy import has_lazy_theory
from rhm_theory.grammars.sources import seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, model_columns, thresholds
from rhm_validation.plots.drawing import Drawing, Panel
from rhm_validation.plots.style import (
    ERROR_AXIS,
    P_AXIS,
    SIZE_AXES,
    colour,
    legend,
    log_axes,
    model_text,
    points,
)
from rhm_validation.prose import listed, markdown_table, span
from rhm_validation.references import CANATAR, DERIVED, RHM
from rhm_validation.verdicts import Verdict, between, every, interval

THRESHOLDS_ONLY = (
    *(rhm.Model(v=v, m=v, L=2) for v in (4, 5, 6, 8)),
    rhm.Model(v=3, m=9, s=3, L=2),
    *(rhm.Model(v=v, m=v, L=3) for v in (3, 4, 5)),
)
CURVES_ONLY = (
    rhm.Model(v=7, m=7, L=2),
    rhm.Model(v=4, m=(4, 16), s=(2, 3)),
    rhm.Model(v=4, m=(8, 4, 4), n_classes=2),
    rhm.Model(v=3, m=3, L=4),
)
LEARNERS = (sim.Learner("shallow"), sim.Learner("mlp"), sim.Learner("cnn"))
LEVEL, TOLERANCE = 0.7, 0.1
CURVE = "shallow curve"
"""In the column `learner`: one point of the two-layer network's learning curve."""
THEORY = "theory"
"""In the column `learner`: the shallow kernel's threshold for a model's mean spectrum."""
_THEORY_SIZES = (3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 24, 32, 48, 64)
_SIZES, _SHARE_AXIS = ["threshold", "stderr", "at_least"], r"threshold / $P_\mathrm{max}$"


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = (*THRESHOLDS_ONLY, *CURVES_ONLY)
    learners: Sequence[sim.Learner] = LEARNERS
    grammars: int = 3
    thresholds_only: Sequence[rhm.Model] = THRESHOLDS_ONLY
    curves_only: Sequence[rhm.Model] = CURVES_ONLY
    sizes: Sequence[int] = (128, 256, 512, 1024, 2048)
    curve_grammars: int = 5


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    searched = [x for x in settings.models if x not in settings.curves_only]
    cases = [(model, learner) for model in searched for learner in settings.learners]
    searches = [
        Search(x, y, settings.grammars, level=LEVEL, tolerance=1.5, max_P=x.p_max) for x, y in cases
    ]
    lazy = {model: _kernel_threshold(model, settings.grammars) for model in searched}
    found = thresholds(runner, searches).assign(
        p_max=[float(model.p_max) for model, _ in cases], kernel=[lazy[model] for model, _ in cases]
    )
    lines = [
        model_columns(model)
        | {"learner": THEORY, "p_max": float(model.p_max)}
        | {"kernel": rhm.lazy_threshold(model, LEVEL, "shallow")}
        for model in (rhm.Model(v=v, m=v, L=L) for L in (2, 3, 4) for v in _THEORY_SIZES)
    ]
    curves = [
        _curve(runner, model, settings)
        for model in settings.models
        if model not in settings.thresholds_only and has_lazy_theory(model, "shallow")
    ]
    return pd.concat([found, pd.DataFrame(lines), *curves], ignore_index=True)


def _curve(runner: Runner, model: rhm.Model, settings: Settings) -> pd.DataFrame:
    """A size has no error unless every grammar's run converged."""
    sizes: list[float] = [P for P in settings.sizes if model.p_max > P]
    learners = [x for x in settings.learners if x.name == "shallow"][:1]
    if not sizes or not learners:
        return pd.DataFrame()
    grid = Grid([(model, "random")], [*learners], {"P": sizes}, settings.curve_grammars, 0, [])
    runs = grid_runs(grid, runner, "Learning curves")
    errors = runs.pivot(index="P", columns="seed", values="relative_error").astype(float)
    drawn = seeded_grammars(model, settings.curve_grammars)
    lazy = errors.apply(lambda x: rhm.lazy_error(drawn[x.name], x.index, "shallow"))
    table = {
        "error": errors.mean(axis=1, skipna=False),
        "predicted": lazy.mean(axis=1),
        "gap_stderr": (errors - lazy).sem(axis=1, skipna=False),
        "runs": settings.curve_grammars,
        "unconverged": errors.isna().sum(axis=1),
        "p_star_asymptotic": rhm.p_star_asymptotic(model),
    }
    return pd.DataFrame(table).reset_index().assign(model=label(model), learner=CURVE)


def _kernel_threshold(model: rhm.Model, grammars: int) -> float:
    """The geometric mean of the predicted thresholds of the grammars that are searched."""
    if not has_lazy_theory(model, "shallow"):
        return math.nan
    drawn = seeded_grammars(model, grammars).values()
    return math.exp(np.log([rhm.lazy_threshold(x, LEVEL, "shallow") for x in drawn]).mean())


def _series(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The models of each shape of tree. Tables of the first release do not have the shape."""
    if "L" not in rows:
        return {"all shapes": rows}
    return {f"s = {s:g}, L = {L:g}": own for (s, L), own in rows.groupby(["s", "L"])}


def _searched(data: pd.DataFrame) -> pd.DataFrame:
    return data[~data["learner"].isin([THEORY, CURVE])]


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    gaps = [
        interval(
            f"{x.model}, P = {x.P:g}: relative error less the kernel's",
            x.error - x.predicted,
            x.gap_stderr,
            -TOLERANCE,
            TOLERANCE,
            prediction=0,
            freedom=x.runs - 1,
        )
        for x in data[data["learner"] == CURVE].itertuples()
    ]
    yield from every("points that are off the kernel's curve", gaps)
    if len(searched := _searched(data)):
        largest = searched[searched["p_max"] == searched["p_max"].max()].set_index("learner")
        size = largest["threshold"].fillna(largest["at_least"])
        for other in size.index.drop("shallow"):
            name = f"largest model: shallow's threshold over {other}'s"
            yield between(name, size["shallow"] / size[other], low=2 if other == "cnn" else 1)


def _curves(data: pd.DataFrame, ax: Axes, *, gaps: bool) -> None:
    for k, (model, rows) in enumerate(models := data[data["learner"] == CURVE].groupby("model")):
        x, zero = rows["P"] * 1.1 ** (k - (len(models) - 1) / 2), gaps * rows["predicted"]
        ax.plot(x, rows["predicted"] - zero, color="black" if gaps else colour(k))
        points(ax, x, rows["error"] - zero, rows["gap_stderr"], k, model_text(model), ls=":")
    log_axes(ax, P_AXIS, "trained less predicted" if gaps else ERROR_AXIS, log_y=False)
    if gaps:
        ax.axhspan(-TOLERANCE, TOLERANCE, color="0.92", lw=0, zorder=0)
    else:
        ax.set(title="points: trained; lines: its kernel", ylim=(0, 1.03))
    legend(ax, loc="lower left")


def _thresholds(data: pd.DataFrame, ax: Axes) -> None:
    """The models stand side by side, since several have nearly the same P_max."""
    rows = _searched(data).sort_values("p_max", kind="stable")
    places, names = pd.factorize(rows["model"])
    for k, (learner, own) in enumerate(rows.assign(place=places).groupby("learner", sort=False)):
        x, shares = own["place"] + 0.22 * (k - 1), own[_SIZES].div(own["p_max"], axis=0)
        points(ax, x, shares["threshold"], shares["stderr"], k, learner)
        bounds = shares["at_least"].where(shares["threshold"].isna())
        ax.plot(x, bounds, ls="", marker=r"$\uparrow$", ms=7, color=colour(k))
    ax.set_xticks(range(len(names)), map(model_text, names), rotation=35, ha="right", size="small")
    ax.set(yscale="log", ylabel=_SHARE_AXIS, title=f"at {LEVEL} of chance")
    legend(ax)


def _shares(data: pd.DataFrame, ax: Axes) -> None:
    for k, (shape, rows) in enumerate(_series(data).items()):
        line, trained = (rows[rows["learner"] == name] for name in (THEORY, "shallow"))
        name = None if len(trained) else shape
        ax.plot(line["v"], line["kernel"] / line["p_max"], color=colour(k), label=name)
        if len(trained):
            share, error = (trained[x] / trained["p_max"] for x in ("threshold", "stderr"))
            points(ax, trained["v"], share, error, k, shape)
    log_axes(ax, SIZE_AXES["v"], _SHARE_AXIS)
    ax.set_title("points: trained; lines: its kernel")
    legend(ax, below=True, columns=2)


def draw(data: pd.DataFrame) -> Drawing:
    panels: dict[str, Panel] = {}
    if (data["learner"] == CURVE).any():
        panels = {name: partial(_curves, gaps=name == "gaps") for name in ("curves", "gaps")}
    if "kernel" in data:
        panels["shares"] = _shares
    if len(_searched(data)):
        panels["thresholds"] = _thresholds
    return Drawing(panels, columns=min(2, len(panels)), height=2.9)


def findings(data: pd.DataFrame) -> str:
    curves = data[data["learner"] == CURVE]
    gaps = (curves["error"] - curves["predicted"]).groupby(curves["model"])
    rows = [[model, span(own, "+.2f")] for model, own in gaps]
    shares = [
        f"{span(own['threshold'] / own['p_max'], '.1%')} at {shape}"
        for shape, own in _series(data[data["learner"] == "shallow"]).items()
        if len(own) > 1
    ]
    return (
        markdown_table(["Model", "Trained less predicted, over the sizes"], rows)
        + "\n\nOn the two-level models the trained network beats its kernel, once P is a large "
        "share of all inputs. On the deeper ones these sizes are a small share, and the errors "
        "stay high, so the rest of their curves is untested. "
        "Bars on the curves are the errors of that difference, paired by grammar, and points "
        "are moved a little sideways. The thresholds of the lower panels decide nothing, since at "
        f"L = 2 the kernel's curve ends near their level of {LEVEL}. As a share of P_max, the "
        f"two-layer network needs {listed(shares)}."
    )


CLAIM = Claim(
    name="shallow",
    statement="A trained two-layer network follows the learning curve that its kernel predicts.",
    method=(
        "Every string is an input of these models. At each size of its learning curve, the 95% "
        "interval of the network's relative error, less that predicted for its NTK on the same "
        "grammars, must be within 0.1 of zero. Those models were in no table of this claim "
        "when this was fixed. On other models, the threshold at 0.7 of chance is found for the "
        "two-layer network, a deep fully connected one and the matched CNN."
    ),
    settings=Settings(),
    tiny=Settings(
        models=[rhm.Model(v=v, m=v, L=2) for v in (3, 4)],
        learners=[sim.Learner("shallow", width=64), sim.Learner("mlp", width=32)],
        grammars=1,
        sizes=(16, 32),
        curve_grammars=2,
    ),
    measure=measure,
    judge=judge,
    rivals={
        "it generalises near n_c m^L, as a deep network does": lambda data: data.assign(
            error=1 / (1 + (data["P"] / data["p_star_asymptotic"] / 2) ** 2)
        ),
        "it only memorises, and stays at chance": lambda data: data.assign(error=1.0),
    },
    ideal=lambda data: data.assign(error=data["predicted"], gap_stderr=0.01),
    draw=draw,
    references=(RHM, CANATAR, DERIVED),
    findings=findings,
    protocol="quick",
)

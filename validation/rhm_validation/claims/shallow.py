"""Thresholds at 0.7 of chance as a share of P_max: three architectures, and the shallow kernel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.lazy import has_lazy_theory
from rhm_theory.grammars.sources import seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import model_columns, thresholds
from rhm_validation.fits import power_law
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, SIZE_AXES, colour, legend, log_axes, points
from rhm_validation.prose import listed, plus_minus, span
from rhm_validation.references import DERIVED, RHM
from rhm_validation.verdicts import Verdict, between

MODELS = (
    *(rhm.Model(v=v, m=v, L=2) for v in (4, 5, 6, 8)),
    rhm.Model(v=3, m=9, s=3, L=2),
    *(rhm.Model(v=v, m=v, L=3) for v in (3, 4, 5)),
)
LEARNERS = (sim.Learner("shallow"), sim.Learner("mlp"), sim.Learner("cnn"))
LEVEL = 0.7
THEORY = "theory"
"""In the column `learner`: the shallow kernel's threshold for a model's mean spectrum."""
_THEORY_SIZES = (3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 24, 32, 48, 64)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    learners: Sequence[sim.Learner] = LEARNERS
    grammars: int = 3


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cases = [(model, learner) for model in settings.models for learner in settings.learners]
    searches = [
        Search(x, y, settings.grammars, level=LEVEL, tolerance=1.5, max_P=x.p_max) for x, y in cases
    ]
    lazy = {model: _kernel_threshold(model, settings.grammars) for model in settings.models}
    found = thresholds(runner, searches).assign(
        p_max=[float(model.p_max) for model, _ in cases], kernel=[lazy[model] for model, _ in cases]
    )
    lines = [
        model_columns(model)
        | {"learner": THEORY, "p_max": float(model.p_max)}
        | {"kernel": rhm.lazy_threshold(model, LEVEL, "shallow")}
        for model in (rhm.Model(v=v, m=v, L=L) for L in (2, 3, 4) for v in _THEORY_SIZES)
    ]
    return pd.concat([found, pd.DataFrame(lines)], ignore_index=True)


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


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    data = data[data["learner"] != THEORY]
    shallow = data[data["learner"] == "shallow"]
    for shape, rows in _series(shallow).items():
        if len(rows) > 1:
            fit = power_law(rows["p_max"], rows["threshold"])
            name = f"shallow, {shape}: exponent of the threshold in P_max"
            yield between(name, fit.slope, 0.75, 1.25, prediction=1, stderr=fit.slope_error)
    if "kernel" in data:
        for row in shallow.dropna(subset="kernel").itertuples():
            name = f"{row.model}: shallow's threshold over its kernel's"
            yield between(name, row.threshold / row.kernel, 0.5, 2, stderr=row.stderr / row.kernel)
    largest = data[data["p_max"] == data["p_max"].max()].set_index("learner")
    size = largest["threshold"].fillna(largest["at_least"])
    for other in size.index.drop("shallow"):
        yield between(
            f"largest model: shallow's threshold over {other}'s",
            size["shallow"] / size[other],
            low=2 if other == "cnn" else 1,
        )


def _thresholds(data: pd.DataFrame, ax: Axes) -> None:
    panels.thresholds(data[data["learner"] != THEORY], ax, "p_max", by="learner")
    ax.set_ylabel(f"threshold at {LEVEL} of chance")
    legend(ax)


def _shares(data: pd.DataFrame, ax: Axes) -> None:
    for k, (shape, rows) in enumerate(_series(data).items()):
        line, trained = (rows[rows["learner"] == name] for name in (THEORY, "shallow"))
        name = None if len(trained) else shape
        ax.plot(line["v"], line["kernel"] / line["p_max"], color=colour(k), label=name)
        ax.plot(trained["v"], trained["kernel"] / trained["p_max"], "_", ms=7, color=colour(k))
        if len(trained):
            share, error = (trained[x] / trained["p_max"] for x in ("threshold", "stderr"))
            points(ax, trained["v"], share, error, k, shape)
    ax.plot([], [], "_", ms=7, color=GREY, label="kernel, on the same grammars")
    log_axes(ax, SIZE_AXES["v"], r"threshold / $P_\mathrm{max}$")
    ax.set_title("points: trained shallow network; lines: its kernel")
    legend(ax, below=True, columns=2)


def draw(data: pd.DataFrame) -> Drawing:
    if "kernel" not in data:
        return Drawing({"thresholds": _thresholds})
    return Drawing({"shares": _shares, "thresholds": _thresholds}, columns=2, height=3.3)


def findings(data: pd.DataFrame) -> str:
    rows = data[data["learner"] == "shallow"]
    fits = {
        shape: (power_law(own["p_max"], own["threshold"]), own["threshold"] / own["p_max"])
        for shape, own in _series(rows).items()
        if len(own) > 1
    }
    by_shape = " ".join(
        f"At {shape} the two-layer network needs {span(shares, '.1%')} of P_max, and the exponent "
        f"is {plus_minus(fit.slope, fit.slope_error)}."
        for shape, (fit, shares) in fits.items()
    )
    mixed, lines = power_law(rows["p_max"], rows["threshold"]), data[data["learner"] == THEORY]
    at_eight, never = lines[lines["v"] == 8], lines[np.isinf(lines["kernel"])]
    reached, two = rows[np.isfinite(rows["kernel"])], lines[lines["L"] == 2]
    return (
        f"{by_shape} One fit through all shapes gives "
        f"{plus_minus(mixed.slope, mixed.slope_error)}, "
        "because the share falls steeply with L. The kernel's theory says the same: at v = 8 and "
        f"L = {listed(at_eight['L'], 'g')} its shares are "
        f"{listed(at_eight['kernel'] / at_eight['p_max'], '.2g')}. So the curse is a statement at "
        "fixed L.\n\nWhere the kernel reaches this level on all the grammars, the trained "
        f"network's threshold is "
        f"{span(reached['threshold'] / reached['kernel'], '.2f')} times the kernel's. "
        "At s = L = 2 the trained network does better than its kernel, and that comparison fails. "
        "The kernel's curve there ends near 0.7 of chance: each model has a grammar on which it "
        "never gets there, so the ratio counts as 0. For the mean spectrum it needs "
        f"{span((two['kernel'] / two['p_max'])[two['kernel'] < math.inf], '.0%')} of P_max, and "
        f"never gets there from v = {never['v'].min():g} on."
    )


CLAIM = Claim(
    name="shallow",
    statement=(
        "Shallow networks are cursed: at fixed depth they need a share of all P_max inputs, near "
        "the share that their kernel needs."
    ),
    method=(
        "For m = v^(s−1), where every string is an input, the threshold at 0.7 of chance is found "
        "for a two-layer network, a deep fully connected one and the matched CNN. For each shape "
        "of tree, the two-layer network's is fitted against P_max. It must also be within a factor "
        "of 2 of the threshold predicted for its NTK on the same grammars. Fitting each shape "
        "apart was chosen with the trained thresholds already known; the "
        "comparison with the kernel was fixed before it was made."
    ),
    settings=Settings(),
    tiny=Settings(
        models=[rhm.Model(v=v, m=v, L=2) for v in (3, 4)],
        learners=[sim.Learner("shallow", width=64), sim.Learner("mlp", width=32)],
        grammars=1,
    ),
    measure=measure,
    judge=judge,
    rivals={
        "every network needs n_c m^L": lambda data: data.assign(
            threshold=data["p_star_asymptotic"]
        ),
        "the share is a third at every depth": lambda data: data.assign(
            threshold=data["p_max"] / 3
        ),
    },
    draw=draw,
    references=(RHM, DERIVED),
    findings=findings,
    protocol="quick",
)

"""Each layer's sensitivity to each level's synonyms, beside the test error and the dimension."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured, size_at
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import legend, log_axes, model_text, points
from rhm_validation.prose import listed
from rhm_validation.verdicts import Verdict, between

MODEL = rhm.Model(v=8, m=8, L=3)
RATIOS = (0.125, 0.25, 0.5, 1, 1.4, 2, 2.8, 4, 8, 16)


def trained(model: rhm.Model, P: int, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    grammar = rhm.Grammar.random(model, seed)
    run = sim.train(grammar, P, seed, **options)
    if run.status != "converged":
        return {"rows": [("error", 0, 0, None)]}
    network, names = run.network(), [*(f"layers.{k}" for k in range(model.L)), ""]
    layer = {name: k for k, name in enumerate(names, 1)}
    swaps = sim.layer_sensitivity(network, grammar, names, seed=seed).itertuples()
    dimensions = sim.effective_dimension(network, grammar, names, samples=4000, seed=seed)
    rows = [("sensitivity", layer[x.layer], x.level, x.sensitivity) for x in swaps]
    rows += [("dimension", layer[name], 0, value) for name, value in dimensions.items()]
    return {"rows": [*rows, ("error", 0, 0, run.relative_error)]}


TRAINED = Measurement("rhm_validation.checks.invariance.trained", trained)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    ratios: Sequence[float] = RATIOS
    grammars: int = 3


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    p_star = rhm.p_star(settings.model)
    sizes = [round(ratio * p_star) for ratio in settings.ratios]
    options = (
        sim.Learner().resolved(settings.model).options()
    )  # so that they are part of each job's key
    calls = [
        {"model": settings.model, "P": P, "seed": k, "options": options}
        for P in sizes
        for k in range(settings.grammars)
    ]
    results = zip(calls, measured(runner, TRAINED, calls, "Invariance"), strict=True)
    keys = ["P", "quantity", "layer", "level"]
    rows = pd.DataFrame(
        [(x["P"], *row) for x, found in results for row in found["rows"]], columns=[*keys, "value"]
    )
    table = rows.groupby(keys)["value"].agg(value="mean", stderr="sem", converged="count")
    return table.reset_index().assign(model=label(settings.model), p_star=p_star)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    learning = _halfway(data[data["quantity"] == "error"])
    yield between(
        "P / P* where the test error is halfway down", learning / data["p_star"].iloc[0], 0.5, 10
    )
    for level, rows in _output(data).groupby("level"):
        name = f"level {level}: P where the output's S is halfway down, over that of the error"
        yield between(name, _halfway(rows) / learning, 0.5, 2, prediction=1)
        first, last = rows.iloc[0], rows.iloc[-1]
        name = f"level {level}: the output's S at the"
        yield between(f"{name} smallest P", first["value"], low=0.5, stderr=first["stderr"])
        yield between(f"{name} largest P", last["value"], high=0.5, stderr=last["stderr"])
    shrinkage = _last_dimension(data).iloc[-1] / _last_dimension(data).iloc[0]
    yield between("last hidden layer's dimension: largest P over smallest P", shrinkage, high=1)


def _halfway(rows: pd.DataFrame) -> float:
    rows = rows.dropna(subset="value")
    middle = (rows["value"].iloc[0] + rows["value"].iloc[-1]) / 2
    return size_at(rows["P"], rows["value"], middle)


def _output(data: pd.DataFrame) -> pd.DataFrame:
    return data[(data["quantity"] == "sensitivity") & (data["layer"] == data["layer"].max())]


def _last_dimension(data: pd.DataFrame) -> pd.Series:
    last = (data["quantity"] == "dimension") & (data["layer"] == data["layer"].max() - 1)
    return data.loc[last, "value"]


def _by_layer(data: pd.DataFrame, ax: Axes, *, level: int) -> None:
    """Each layer's sensitivity to one level, or for level 0 its effective dimension."""
    shown = data[(data["quantity"] != "error") & (data["level"] == level)]
    for layer, rows in shown.groupby("layer"):
        name = "output" if layer == data["layer"].max() else f"layer $k$ = {layer}"
        x = rows["P"] / rows["p_star"]
        points(ax, x, rows["value"], rows["stderr"], layer - 1, name, ls=":")
    if level:
        rows = data[data["quantity"] == "error"]
        x, name = rows["P"] / rows["p_star"], "relative test error"
        points(ax, x, rows["value"], rows["stderr"], 6, name, ls="--", marker="x")
        ax.set_ylim(-0.03, 1.1)
    name = f"sensitivity $S(k, \\ell = {level})$" if level else "effective dimension"
    log_axes(ax, "$P/P^*$", name, log_y=not level)
    legend(ax, title=model_text(data["model"].iloc[0]))


def draw(data: pd.DataFrame) -> Drawing:
    levels = {f"level {x}": partial(_by_layer, level=x) for x in range(1, data["level"].max() + 1)}
    panels = {**levels, "dimension": partial(_by_layer, level=0)}
    return Drawing(panels, columns=2, height=2.1, legend_columns=5)


def _with_sensitivity(data: pd.DataFrame, value: pd.Series) -> pd.DataFrame:
    return data.assign(value=data["value"].mask(data["quantity"] == "sensitivity", value))


def findings(data: pd.DataFrame) -> str:
    learning, levels = _halfway(data[data["quantity"] == "error"]), _output(data).groupby("level")
    halfway = listed((_halfway(rows) / learning for _, rows in levels), ".2f")
    dimension = _last_dimension(data)
    return (
        f"The test error is halfway down at {learning / data['p_star'].iloc[0]:.2f} P*. The "
        f"output's S is halfway down at {halfway} "
        f"times that size for levels {listed(levels.groups)}. Invariance to level ℓ comes in layer "
        "ℓ + 1, not ℓ, and is partial for the upper levels: the output's S ends at "
        f"{listed(levels['value'].last(), '.2f')}. The effective dimension, the participation "
        f"ratio of a layer's covariance, falls from a peak of {dimension.max():.0f} to "
        f"{dimension.iloc[-1]:.0f} in the last hidden layer."
    )


CLAIM = Claim(
    name="invariance",
    statement="A CNN becomes invariant to synonyms when it starts to generalise.",
    method=(
        "S(k, ℓ), the sensitivity of layer k to swapping the synonyms of level ℓ, is the layer's "
        "mean squared change under the swap, over that between unrelated inputs. It is measured "
        "on CNNs trained on more and more data. For each level, the output's S must fall from "
        "above 0.5 to below it, and be halfway down within a factor 2 of the size at which the "
        "test error is."
    ),
    settings=Settings(),
    tiny=Settings(model=rhm.Model(v=4, m=3, L=2), ratios=(0.3, 1.5), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the sensitivity never falls below 0.99": lambda data: _with_sensitivity(
            data, 0.99 + data["value"] / 100
        ),
        "the network is invariant at every size": lambda data: _with_sensitivity(
            data, data["value"] / 100
        ),
        "invariance comes at 8 P*": lambda data: _with_sensitivity(
            data, 1 / (1 + (data["P"] / data["p_star"] / 8) ** 4)
        ),
    },
    draw=draw,
    findings=findings,
    protocol="quick",
)

"""What linear probes read from each layer of a CNN, below and above its threshold."""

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
from rhm_validation.experiments import label, measured
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, colour, legend, log_axes, model_text, points
from rhm_validation.prose import listed
from rhm_validation.verdicts import Verdict, between, every, interval

MODEL = rhm.Model(v=8, m=8, L=3)
_MEANS = ["accuracy", "untrained", "gain", "chance", "error"]


def probed(model: rhm.Model, P: int, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    grammar = rhm.Grammar.random(model, seed)
    run = sim.train(grammar, P, seed, **options)
    layers = {f"layers.{k}": k + 1 for k in range(model.L)}
    untrained = sim.MatchedCNN(model, options["width"], seed=seed)
    table = sim.probe_layers(run.network(), grammar, [*layers], untrained=untrained, seed=seed)
    table = table.assign(layer=table["layer"].map(layers), P=P, error=run.relative_error)
    return {"rows": table.assign(converged=run.status == "converged").to_dict("records")}


PROBED = Measurement("probes.probed", probed)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    ratios: Sequence[float] = (0.25, 0.5, 1, 2, 4, 8)
    grammars: int = 5
    seed: int = 100


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    model, p_star = settings.model, rhm.p_star(settings.model)
    shared = {"model": model, "options": sim.Learner().resolved(model).options()}
    calls = [
        shared | {"P": round(ratio * p_star), "seed": k}
        for ratio in settings.ratios
        for k in range(settings.seed, settings.seed + settings.grammars)
    ]
    rows = pd.DataFrame(
        [x for found in measured(runner, PROBED, calls, "Probes") for x in found["rows"]]
    )
    values = rows[_MEANS].astype(float).where(rows["converged"], axis=0)
    groups = values.groupby([rows[key] for key in ("P", "layer", "level")])
    table = groups.mean().join(groups.sem().add_suffix("_stderr"))
    table = table.assign(converged=groups["accuracy"].count(), runs=groups.size())
    return table.reset_index().assign(model=label(model), p_star=p_star)


def _own_layer(data: pd.DataFrame, P: int) -> pd.DataFrame:
    """Level ℓ in layer ℓ, the first that sees all of a node's tokens."""
    return data[(data["layer"] == data["level"]) & (data["P"] == P)]


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    below, above = (_own_layer(data, P) for P in (data["P"].min(), data["P"].max()))
    yield between("relative test error at the smallest P", below["error"].iloc[0], low=0.5)
    yield between("relative test error at the largest P", above["error"].iloc[0], high=0.1)
    rows = [
        interval(
            f"level {x.level} in layer {x.layer}: gain at the {side} P",
            x.gain,
            x.gain_stderr,
            freedom=x.converged - 1,
            **limit,
        )
        for side, own, limit in (
            ("smallest", below, {"high": 0.1}),
            ("largest", above, {"low": 0.5}),
        )
        for x in own[own["level"] > 1].itertuples()
    ]
    yield from every("gains that are not small below the threshold, or large above it", rows)


def _by_layer(data: pd.DataFrame, ax: Axes, *, level: int) -> None:
    for layer, rows in data[data["level"] == level].groupby("layer"):
        x, name = rows["P"] / rows["p_star"], f"layer {layer}"
        points(ax, x, rows["accuracy"], rows["accuracy_stderr"], layer - 1, name, ls=":")
        ax.plot(x, rows["untrained"], color=colour(layer - 1), ls="--", lw=0.8)
    ax.plot([], [], color=GREY, ls="--", lw=0.8, label="untrained")
    ax.plot(x, rows["chance"], color=GREY, lw=0.5, label="chance")
    _size_axes(data, ax, f"accuracy for level {level}")
    ax.set_ylim(0, 1.05)
    legend(ax, title=model_text(data["model"].iloc[0]))


def _error(data: pd.DataFrame, ax: Axes) -> None:
    rows = data.drop_duplicates("P")
    points(ax, rows["P"] / rows["p_star"], rows["error"], rows["error_stderr"], 6, ls=":")
    ax.axhline(0.1, color=GREY, lw=0.5, zorder=0)
    _size_axes(data, ax, "relative test error")


def _size_axes(data: pd.DataFrame, ax: Axes, quantity: str) -> None:
    log_axes(ax, "$P/P^*$", quantity, log_y=False)
    ratios = (data["P"] / data["p_star"]).unique()
    ax.set_xticks(ratios, [f"{ratio:.2g}" for ratio in ratios])
    ax.minorticks_off()


def draw(data: pd.DataFrame) -> Drawing:
    levels = {f"level {x}": partial(_by_layer, level=x) for x in data["level"].unique()}
    return Drawing({**levels, "error": _error}, columns=2, height=2.1, legend_columns=5)


def findings(data: pd.DataFrame) -> str:
    below, above = (_own_layer(data, P).iloc[1:] for P in (data["P"].min(), data["P"].max()))
    few, many = (f"{x['P'].iloc[0] / x['p_star'].iloc[0]:.2g} P*" for x in (below, above))
    return (
        f"For levels {listed(above['level'])}, each in its own layer, the gain is "
        f"{listed(below['gain'], '.2f')} at {few}. At {many} it is "
        f"{listed(above['gain'], '.2f')}, and the accuracy is {listed(above['accuracy'], '.2f')}, "
        f"against {listed(above['untrained'], '.2f')} untrained. A probe gives a lower bound: the "
        "network's own readout, a linear map of its last layer, has a relative error of "
        f"{above['error'].iloc[0]:.3f} there. The method is in "
        "[Looking inside a network](looking-inside.md#linear-probes)."
    )


CLAIM = Claim(
    name="probes",
    statement=(
        "In one model, training makes the symbols from level 2 up to the class linearly readable "
        "at the largest size tried, and adds little at the smallest."
    ),
    method=(
        "A linear probe reads each level's symbols from each layer, and is scored on held-out "
        "inputs. Its gain is its accuracy less that of a probe of an untrained network. Layer ℓ "
        "is the first to see all the tokens of a level-ℓ node. There, for each ℓ from 2 to L, the "
        "95% interval of the gain must be at most 0.1 at the smallest P, and at least 0.5 at the "
        "largest. Level 1 is not judged, because a wide random layer already tells all patches "
        "apart."
    ),
    settings=Settings(),
    tiny=Settings(model=rhm.Model(v=4, m=3, L=2), ratios=(0.3, 1.5), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "fitting the training set reveals the symbols at every size": lambda data: data.assign(
            gain=data.groupby(["layer", "level"])["gain"].transform("last")
        ),
        "an untrained network reveals as much": lambda data: data.assign(gain=0.0),
    },
    draw=draw,
    findings=findings,
    protocol="quick",
)

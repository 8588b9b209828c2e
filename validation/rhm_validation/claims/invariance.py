"""Each layer's sensitivity to each level's synonyms, beside the test error and the dimension."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import mean_of
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.support.inputs import Array
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured, size_at
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import band, colour, legend, log_axes, model_text, points
from rhm_validation.prose import listed
from rhm_validation.verdicts import Verdict, between, decisive, every, interval, skipped

MODEL = rhm.Model(v=7, m=7, L=3)
RATIOS = (0.125, 0.25, 0.5, 0.7, 1, 1.4, 2, 4, 8)
_FACTOR = 2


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
    softmax = sim.layer_sensitivity(network, grammar, ["softmax"], seed=seed).itertuples()
    return {
        "rows": [*rows, ("error", 0, 0, run.relative_error)],
        "softmax": [(x.level, x.sensitivity, run.relative_error) for x in softmax],
    }


TRAINED = Measurement("rhm_validation.checks.invariance.trained", trained)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    ratios: Sequence[float] = RATIOS
    grammars: int = 5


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
    results = list(zip(calls, measured(runner, TRAINED, calls, "Invariance"), strict=True))
    keys = ["P", "quantity", "layer", "level"]
    rows = pd.DataFrame(
        [(x["P"], *row) for x, found in results for row in found["rows"]], columns=[*keys, "value"]
    )
    table = rows.groupby(keys)["value"].agg(value="mean", stderr="sem", converged="count")
    # Results that an earlier release stored have no softmax.
    by_grammar: dict[str, dict[tuple[Any, ...], float]] = defaultdict(dict)
    for x, found in results:
        for level, softmax, error in found.get("softmax", []):
            key = x["P"], "sensitivity", settings.model.L + 1, level
            by_grammar[f"softmax_of_grammar_{x['seed']}"][key] = softmax
            by_grammar[f"error_of_grammar_{x['seed']}"][key] = error
    table = table.assign(**{name: pd.Series(x) for name, x in sorted(by_grammar.items())})
    return table.reset_index().assign(model=label(settings.model), p_star=p_star)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    yield between("P / P* where the relative test error is 0.5", _learning(data), 0.5, 10)
    name, limit = "levels whose invariance does not come with generalisation", math.log(_FACTOR)
    if _by_grammar(data, "softmax").empty:
        yield decisive(skipped(name, "these runs have no softmax; use a new result folder"))
        return
    rows = [
        interval(
            f"level {level}: ln(P where the softmax's S is 0.5 / P where the error is)",
            *mean_of(lags),
            -limit,
            limit,
            prediction=0,
            freedom=len(lags) - 1,
        )
        for level, lags in _lags(data).items()
    ]
    yield from every(name, rows)


def _by_grammar(rows: pd.DataFrame, quantity: str) -> pd.DataFrame:
    return rows.filter(like=f"{quantity}_of_grammar_")


def _learning(data: pd.DataFrame) -> float:
    rows = data[data["quantity"] == "error"]
    return size_at(rows["P"] / rows["p_star"], rows["value"], 0.5)


def _lags(data: pd.DataFrame) -> dict[int, Array]:
    """For each level and grammar, ln of the size where S is 0.5 over that where the error is."""

    def sizes(rows: pd.DataFrame, quantity: str) -> Array:
        return np.log([size_at(rows["P"], x, 0.5) for _, x in _by_grammar(rows, quantity).items()])

    return {k: sizes(x, "softmax") - sizes(x, "error") for k, x in _output(data).groupby("level")}


def _output(data: pd.DataFrame) -> pd.DataFrame:
    return data[(data["quantity"] == "sensitivity") & (data["layer"] == data["layer"].max())]


def _last_dimension(data: pd.DataFrame) -> pd.Series:
    last = (data["quantity"] == "dimension") & (data["layer"] == data["layer"].max() - 1)
    return data.loc[last, "value"]


def _by_layer(data: pd.DataFrame, ax: Axes, *, level: int) -> None:
    """Each layer's sensitivity to one level, or for level 0 its effective dimension."""
    shown = data[(data["quantity"] != "error") & (data["level"] == level)]
    for layer, rows in shown.groupby("layer"):
        name = "logits" if layer == data["layer"].max() else f"layer $k$ = {layer}"
        x = rows["P"] / rows["p_star"]
        band(ax, x, rows["value"], rows["stderr"], colour(layer - 1), label=name)
    if level:
        if not (softmax := _by_grammar(rows, "softmax")).empty:
            points(ax, x, softmax.mean(axis=1), softmax.sem(axis=1), layer, "softmax")
        rows = data[data["quantity"] == "error"]
        x, name = rows["P"] / rows["p_star"], "relative test error"
        band(ax, x, rows["value"], rows["stderr"], "black", ls="--", label=name)
        ax.set_ylim(-0.03, 1.1)
    name = f"sensitivity $S(k, \\ell = {level})$" if level else "effective dimension"
    log_axes(ax, "$P/P^*$", name, log_y=not level)
    legend(ax, title=model_text(data["model"].iloc[0]))


def draw(data: pd.DataFrame) -> Drawing:
    levels = {f"level {x}": partial(_by_layer, level=x) for x in range(1, data["level"].max() + 1)}
    panels = {**levels, "dimension": partial(_by_layer, level=0)}
    return Drawing(panels, columns=2, height=2.1, legend_columns=6)


def _lower_levels_first(data: pd.DataFrame) -> pd.DataFrame:
    """Each level's S falls as the error does, but at a quarter of the size of the level above."""
    earlier = 4.0 ** (data["level"].max() - data["level"])
    softmax = 1 / (1 + (earlier * data["P"] / data["p_star"] / _learning(data)) ** 2)
    return data.assign(**dict.fromkeys(_by_grammar(data, "softmax"), softmax))


def findings(data: pd.DataFrame) -> str:
    lags, dimension = _lags(data), _last_dimension(data)
    last = _output(data[data["P"] == data["P"].max()])
    return (
        f"The relative test error is 0.5 at {_learning(data):.2f} P*. The softmax's S is 0.5 at "
        f"{listed((math.exp(x.mean()) for x in lags.values()), '.2f')} times that size for levels "
        f"{listed(lags)}. At the largest P it is "
        f"{listed(_by_grammar(last, 'softmax').mean(axis=1), '.3f')}, while that of the logits is "
        f"{listed(last['value'], '.2f')}. The effective dimension, the participation ratio of a "
        f"layer's covariance, rises from {dimension.iloc[0]:.0f} to {dimension.max():.0f} and "
        f"ends at {dimension.iloc[-1]:.0f} in the last hidden layer. Bands are one standard "
        "error."
    )


CLAIM = Claim(
    name="invariance",
    statement="A CNN's prediction becomes invariant to each level's synonyms when it generalises.",
    method=(
        "S(k, ℓ), the sensitivity of layer k to swapping the synonyms of level ℓ, is the layer's "
        "mean squared change under the swap, over that between unrelated inputs. It is measured "
        "on CNNs trained on more and more data. For each level, the S of the output's softmax "
        "must pass 0.5 within a factor 2 of the size at which the relative test error does, by a "
        "95% interval paired by grammar. A network that is right and sure of it must be invariant, "
        "so the open question is whether invariance comes earlier."
    ),
    settings=Settings(),
    tiny=Settings(model=rhm.Model(v=4, m=3, L=2), ratios=(0.3, 1.5), grammars=2),
    measure=measure,
    judge=judge,
    rivals={"each lower level's invariance needs several times less data": _lower_levels_first},
    draw=draw,
    findings=findings,
    protocol="quick",
)

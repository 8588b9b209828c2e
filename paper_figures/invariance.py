"""What the layers of a CNN learn: invariance to synonyms, its order in time, and linear probes."""

from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_validation import Comparison

SOURCE = "original"
DECISIVE = 3

# Trained networks, layer by layer. Sizes are in units of the forecast. Each seed draws a grammar.
MODELS = (rhm.Model(v=10, m=5, L=3), rhm.Model(v=8, m=4, L=4), rhm.Model(v=6, m=4, s=3, L=3))
SIZES = (0.0625, 0.25, 0.5, 1, 2, 4)
BEFORE = 0.25
AFTER = 4
SEEDS = range(300, 315)

# Networks as they train, below the threshold and above it.
DYNAMICS_MODEL = rhm.Model(v=9, m=6, L=3)
DYNAMICS_SIZES = (0.5, 8)
DYNAMICS_SEEDS = range(100, 106)
STEPS = 4000

# Linear probes.
PROBE_MODEL = rhm.Model(v=8, m=8, L=3)
PROBE_SIZES = (0.25, 0.5, 1, 2, 4, 8)
PROBE_SEEDS = range(100, 105)
WIDTH = 96  # the default for that model


def grid(model: rhm.Model, sizes: tuple[float, ...], seeds: range) -> list[dict[str, Any]]:
    return [
        {"model": model, "P": round(size * rhm.p_star(model)), "seed": seed}
        for size, seed in product(sizes, seeds)
    ]


def trained(grammar: rhm.Grammar, P: int, seed: int, **options: Any) -> sim.Run:
    run = sim.train(grammar, P, seed, **options)
    if run.status != "converged":
        raise rhm.InputError(f"The run at P = {P} ended as {run.status}. Give it more steps.")
    return run


def look_inside(model: rhm.Model, size: float, seed: int) -> pd.DataFrame:
    """The hidden layers are numbered from 1 to L. The logits are left out."""
    grammar = rhm.Grammar.random(model, seed)
    run = trained(grammar, round(size * rhm.forecast(model).threshold), seed)
    network = run.network()
    layers = {f"layers.{k}": k + 1 for k in range(model.L)}

    rows = [("error", 0, 0, run.relative_error)]
    for row in sim.layer_sensitivity(network, grammar, list(layers), seed=seed).itertuples():
        rows.append(("sensitivity", layers[row.layer], row.level, row.sensitivity))
    dimensions = sim.effective_dimension(network, grammar, list(layers), samples=2000, seed=seed)
    rows += [("dimension", layers[name], 0, value) for name, value in dimensions.items()]
    return pd.DataFrame(rows, columns=["quantity", "layer", "level", "value"])


def measure_layers(**run: Any) -> pd.DataFrame:
    cases = product(MODELS, SIZES, SEEDS)
    calls = [{"model": model, "size": size, "seed": seed} for model, size, seed in cases]
    return validation.measure_each(look_inside, calls, **run)


def record(model: rhm.Model, P: int, seed: int) -> pd.DataFrame:
    run = sim.train(
        rhm.Grammar.random(model, seed),
        P,
        seed,
        stop_loss=1e-30,  # so that every run takes all its steps
        max_steps=STEPS,
        record=["error", "sensitivity"],
        record_steps=[round(step) for step in np.geomspace(STEPS / 100, STEPS, 21)],
        record_layers=["output", "softmax"],
    )
    return run.history[["step", "quantity", "layer", "level", "value"]]


def measure_dynamics(**run: Any) -> pd.DataFrame:
    calls = grid(DYNAMICS_MODEL, DYNAMICS_SIZES, DYNAMICS_SEEDS)
    return validation.measure_each(record, calls, **run)


def probe(model: rhm.Model, P: int, seed: int) -> pd.DataFrame:
    grammar = rhm.Grammar.random(model, seed)
    run = trained(grammar, P, seed, width=WIDTH)
    layers = {f"layers.{k}": k + 1 for k in range(model.L)}
    untrained = sim.MatchedCNN(model, WIDTH, seed=seed)
    table = sim.probe_layers(run.network(), grammar, list(layers), untrained=untrained, seed=seed)
    return table.assign(layer=table["layer"].map(layers), error=run.relative_error)


def measure_probes(**run: Any) -> pd.DataFrame:
    rows = validation.measure_each(probe, grid(PROBE_MODEL, PROBE_SIZES, PROBE_SEEDS), **run)
    groups = rows.groupby(["model", "P", "layer", "level"])
    values = groups[["accuracy", "untrained", "gain", "chance", "error"]]
    table = values.mean().join(values.sem().add_suffix("_stderr"))
    return table.assign(grammars=groups.size()).reset_index()


TABLES = {"invariance": measure_layers, "dynamics": measure_dynamics, "probes": measure_probes}

# A layer can ignore the synonyms of a level only if the layer beneath it sees their whole patch.
SENSITIVITIES = "quantity == 'sensitivity' and level < layer"
DIMENSIONS = "quantity == 'dimension' and layer > 1"
ERRORS = "quantity == 'error'"


def fall(quantity: str, rows: pd.DataFrame, at_most: float) -> Comparison:
    """The least favourable fall among the models, layers and levels, paired by grammar."""
    series = ["model", "layer", "level"]
    values = rows.pivot(index=[*series, "seed"], columns="size", values="value")
    ratios = (values[AFTER] / values[BEFORE]).groupby(series)
    name = f"{quantity}, after generalising over before"
    return Comparison.worst(name, ratios.mean(), ratios.sem(), ratios.count() - 1, at_most=at_most)


def halfway_step(curve: pd.DataFrame) -> float:
    halfway = curve["value"].iloc[[0, -1]].mean()
    return validation.size_at(curve["step"], curve["value"], halfway)


def compare(
    invariance: pd.DataFrame, dynamics: pd.DataFrame, probes: pd.DataFrame
) -> list[Comparison]:
    predictions = dynamics.query("layer == 'softmax' and P == P.max()")
    steps = predictions.groupby(["seed", "level"]).apply(halfway_step).unstack()
    delays = np.log(steps).diff(axis=1).iloc[:, 1:]
    # Layer ℓ is the first to see all the tokens of a node of level ℓ.
    few = probes.query("layer == level > 1 and P == P.min()")
    many = probes.query("layer == level > 1 and P == P.max()")
    return [
        fall("Hidden layers' sensitivity", invariance.query(SENSITIVITIES), at_most=0.5),
        fall("Hidden layers' dimension", invariance.query(DIMENSIONS), at_most=0.8),
        fall("Test error", invariance.query(ERRORS), at_most=0.1),
        Comparison.worst(
            "ln(a level's halfway step / that of the level beneath)",
            delays.mean(skipna=False),
            delays.sem(),
            len(delays) - 1,
            at_least=np.log(1.1),
        ),
        Comparison.worst(
            "Probes' gain at the smallest P",
            few["gain"],
            few["gain_stderr"],
            few["grammars"] - 1,
            at_most=0.1,
        ),
        Comparison.worst(
            "Probes' gain at the largest P",
            many["gain"],
            many["gain_stderr"],
            many["grammars"] - 1,
            at_least=0.5,
        ),
    ]


def draw(invariance: pd.DataFrame, **others: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(1, 3, figsize=(6.8, 2.4), sharex=True, layout="constrained")
    panels = {
        "test error / chance": ERRORS,
        "layer 2's sensitivity to level 1": f"{SENSITIVITIES} and layer == 2",
        "layer 2's effective dimension": f"{DIMENSIONS} and layer == 2",
    }
    for ax, (label, chosen) in zip(axes, panels.items(), strict=True):
        for model, rows in invariance.query(chosen).groupby("model"):
            values = rows.groupby("size")["value"]
            ax.errorbar(values.mean().index, values.mean(), values.sem(), fmt="o:", label=model)
        ax.set(xscale="log", xlabel="$P$ / forecast threshold", ylabel=label, ylim=0)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure

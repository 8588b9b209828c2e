"""Does a CNN's first layer group synonyms along the top singular vectors, from P_spectral on?"""

from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_validation import Comparison

SOURCE = "ours"
DECISIVE = 2
MODELS = (
    rhm.Model(v=13, m=7, L=3, n_classes=9),
    rhm.Model(v=9, m=5, L=4, n_classes=4),
    rhm.Model(v=9, m=7, s=3, L=3, n_classes=6),
)
RATIOS = (0.25, 0.5, 1, 2, 4, 8, 16)
GRAMMARS = 5
WIDTH = 128


def first_layer(model: rhm.Model, ratio: float, seed: int) -> list[dict[str, float]]:
    """How training on `ratio` × P_spectral examples changed the first layer's responses."""
    grammar = rhm.Grammar.random(model, seed)
    v, m, s = grammar.rules[-1].shape
    P = round(ratio * rhm.p_star_spectral(grammar))
    run = sim.train(grammar, P, seed=seed, width=WIDTH)
    # One negligible step leaves the same run's initial weights.
    start = sim.train(grammar, P, seed=seed, width=WIDTH, max_steps=1, learning_rate=1e-12)
    patches = torch.from_numpy(sim.one_hot(grammar.patches(), v))
    after, before = (x.network().get_submodule("layers.0")(patches) for x in (run, start))
    change = (after - before)[:, 0].detach().numpy()
    change -= change.mean(axis=0)

    # The overlap of the change's top singular vector with the groups of synonyms.
    top = np.linalg.svd(change, full_matrices=False)[0][:, 0]
    shared = m * (top.reshape(v, m).mean(axis=1) ** 2).sum()

    # Of the change that synonyms share, the part along the strongest quarter of the signal.
    exact = np.hstack([rhm.correlation(grammar, position=j) for j in range(model.d // s)])
    strongest = np.linalg.svd(exact, full_matrices=False)[0][:, : (v - 1) // 4]
    of_synonyms = m * (change.reshape(v, m, -1).mean(axis=1) ** 2).sum()
    along = ((strongest.T @ change) ** 2).sum() / of_synonyms
    return [
        {
            "overlap": (shared - 1 / m) / (1 - 1 / m),
            "predicted": rhm.spectral_overlap(grammar, P),
            "along_strongest": along,
            "error": run.relative_error,
        }
    ]


def measure(**run: Any) -> pd.DataFrame:
    cases = product(MODELS, RATIOS, range(6000, 6000 + GRAMMARS))
    calls = [{"model": model, "ratio": ratio, "seed": seed} for model, ratio, seed in cases]
    return validation.measure_each(first_layer, calls, **run)


TABLES = {"mechanism": measure}


def compare(mechanism: pd.DataFrame) -> list[Comparison]:
    """The rivals: grouping begins only near the threshold, and in any direction."""
    onsets = []
    for _, rows in mechanism.groupby("model"):
        overlap = rows.groupby("ratio", as_index=False)["overlap"].mean()
        onsets.append(validation.size_at(overlap["ratio"], 1 - overlap["overlap"], 0.5))
    onsets = np.nan_to_num(onsets, nan=max(RATIOS)).tolist()  # a lower bound, if it is not reached
    along = mechanism.query("ratio == 2").groupby("model")["along_strongest"]
    return [
        Comparison.worst(
            "P / P_spectral at an overlap of 1/2 (16 if later)",
            onsets,
            0,
            at_least=1 / 8**0.5,
            at_most=8**0.5,
        ),
        Comparison.worst(
            "Share along the strongest quarter of the signal, at 2 P_spectral",
            along.mean(),
            along.sem(),
            along.count() - 1,
            at_least=0.5,
        ),
    ]


def draw(mechanism: pd.DataFrame) -> Figure:
    figure, (left, right) = plt.subplots(1, 2, figsize=(6.8, 2.7), layout="constrained")
    for model, rows in mechanism.groupby("model", sort=False):
        groups = rows.drop(columns="model").groupby("ratio")
        means = groups.mean()
        errors = groups.sem()
        (line,) = left.semilogx(means["predicted"])
        look = {"fmt": "o", "color": line.get_color(), "label": model}
        left.errorbar(means.index, means["overlap"], errors["overlap"], **look)
        right.errorbar(means.index, means["along_strongest"], errors["along_strongest"], **look)
    right.axhline(0.25, color="grey", ls="--", label="no preferred direction")
    size = r"$P / P_\mathrm{spectral}$"
    left.set(xlabel=size, ylabel="overlap with the synonyms")
    left.plot([], [], "k", label="predicted for the counts")
    left.plot([], [], "ko", label="the CNN's first layer")
    left.legend(handles=left.lines[-2:])
    right.set(xlabel=size, ylabel="share along the strongest quarter", xscale="log", ylim=(0, 1))
    right.legend()
    return figure

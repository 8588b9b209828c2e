"""Exact inference on noisy tokens at several depths: the class, and the changes of the tokens."""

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

SOURCE = "later"

V_AND_M = ((12, 3), (18, 6), (8, 6))
NOISES = ("mask", "uniform")
DEPTHS = (5, 7, 9)
STRENGTHS = (0.01, 0.025, *(k / 20 for k in range(1, 18)))
GRAMMARS = 20
INPUTS = 25


def recover(v: int, m: int, L: int, noise: Any, strength: float) -> list[dict[str, float]]:
    """The mean posterior of the true class, scaled to run from 0 at chance to 1."""
    means = []
    for seed in range(GRAMMARS):
        grammar = rhm.Grammar.random(rhm.Model(v=v, m=m, L=L), seed)
        stream = sim.derive_seed(seed, f"{L} {noise} {strength}")
        data = sim.sample(grammar, INPUTS, stream)
        seen = rhm.corrupt(grammar, data.tokens, noise=noise, strength=strength, seed=stream)
        classes = rhm.posterior(grammar, evidence=seen).classes
        means.append(classes[np.arange(INPUTS), data.labels].mean())
    recovery = (v * pd.Series(means) - 1) / (v - 1)
    return [{"recovery": recovery.mean(), "stderr": recovery.sem()}]


def measure(**run: Any) -> pd.DataFrame:
    tables = []
    for (v, m), noise in product(V_AND_M, NOISES):
        calls = [
            {"v": v, "m": m, "L": L, "noise": noise, "strength": strength}
            for L, strength in product(DEPTHS, STRENGTHS)
        ]
        table = validation.measure_each(recover, calls, **run).drop(columns=["v", "m"])
        model = rhm.Model(v=v, m=m, L=2)  # the prediction is for infinite depth, whatever L is
        table["case"] = f"v={v}, m={m}, {noise}"
        table["critical"] = rhm.critical_noise(model, noise=noise)
        table["critical_belief"] = rhm.critical_noise(model, noise="belief")
        tables.append(table)
    return pd.concat(tables)


def respond(v: int, m: int, L: int, seed: int) -> pd.DataFrame:
    grammar = rhm.Grammar.random(rhm.Model(v=v, m=m, L=L), seed)
    table = rhm.forward_backward(grammar, strengths=STRENGTHS, strings=10, repeats=20, seed=seed)
    return table[["strength", "susceptibility"]].assign(case=f"v={v}, m={m}, mask")


def measure_susceptibility(**run: Any) -> pd.DataFrame:
    grid = product(V_AND_M[:2], DEPTHS, range(8))
    calls = [{"v": v, "m": m, "L": L, "seed": seed} for (v, m), L, seed in grid]
    return validation.measure_each(respond, calls, **run)


TABLES = {"denoising": measure, "susceptibility": measure_susceptibility}


def gains_from_depth(denoising: pd.DataFrame) -> pd.DataFrame:
    """The deepest tree's recovery less the shallowest's, for each case and strength."""
    table = denoising.set_index(["case", "critical", "strength"])
    deep = table.query("L == L.max()")
    shallow = table.query("L == L.min()")
    gain = deep["recovery"] - shallow["recovery"]
    stderr = np.hypot(deep["stderr"], shallow["stderr"])
    return pd.DataFrame({"gain": gain, "stderr": stderr}).reset_index()


def crossing(gains: pd.DataFrame) -> tuple[float, float]:
    """Where the gain last turns negative before its minimum, and the standard error of that."""
    ahead = np.flatnonzero(gains["gain"].iloc[: gains["gain"].argmin()] > 0)
    if not len(ahead) or gains["gain"].min() > 0:
        return 0, 0  # depth never helps, or never stops helping
    left = gains.iloc[ahead[-1]]
    right = gains.iloc[ahead[-1] + 1]
    slope = (left["gain"] - right["gain"]) / (right["strength"] - left["strength"])
    share = left["gain"] / (left["gain"] - right["gain"])
    stderr = np.hypot((1 - share) * left["stderr"], share * right["stderr"])
    return left["strength"] + left["gain"] / slope, stderr / slope


def compare(denoising: pd.DataFrame, susceptibility: pd.DataFrame) -> list[Comparison]:
    curves = susceptibility.set_index("strength").groupby(["L", "case", "seed"])["susceptibility"]
    peaks = curves.idxmax()[DEPTHS[-1]].groupby("case")
    offsets = peaks.mean() - denoising.groupby("case")["critical"].first()[peaks.size().index]
    growth = (curves.max()[DEPTHS[-1]] / curves.max()[DEPTHS[0]]).groupby("case")
    freedom = peaks.size() - 1
    gains = gains_from_depth(denoising)
    cases = gains.query("critical > 0").groupby("case")
    crossings = pd.DataFrame([crossing(rows) for _, rows in cases], columns=["strength", "stderr"])
    significance = gains["gain"] / gains["stderr"].clip(lower=0.001)
    return [
        Comparison.worst(
            "Crossing less the critical noise",
            crossings["strength"] - cases["critical"].first().to_numpy(),
            crossings["stderr"],
            at_least=-0.04,
            at_most=0.04,
        ),
        Comparison(
            "With no critical noise: largest gain from depth",
            significance[gains["critical"] == 0].max(),
            at_most=4,
            unit=" standard errors",
        ),
        Comparison.worst(
            "Peak of the susceptibility less the critical noise",
            offsets,
            peaks.sem(),
            freedom,
            at_least=-0.1,
            at_most=0.1,
        ),
        Comparison.worst(
            "Growth of that peak with depth", growth.mean(), growth.sem(), freedom, at_least=1.3
        ),
    ]


def draw(denoising: pd.DataFrame, susceptibility: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(2, 2, figsize=(6.8, 4.4), sharex=True, layout="constrained")
    for (top, bottom), (case, changes) in zip(axes.T, susceptibility.groupby("case"), strict=False):
        table = denoising[denoising["case"] == case]
        for L, rows in table.groupby("L"):
            top.errorbar("strength", "recovery", "stderr", data=rows, fmt=".:", label=f"$L$ = {L}")
            own = changes[changes["L"] == L]
            means = own.groupby("strength")["susceptibility"].agg(["mean", "sem"])
            bottom.errorbar(means.index, "mean", "sem", data=means, fmt=".:")
        for ax in (top, bottom):
            ax.axvline(table["critical"].iloc[0], color="black", label="critical noise")
        top.set(title=case, ylabel="recovery of the class")
        bottom.set(xlabel="share of the tokens masked", ylabel="susceptibility")
    top.legend()
    return figure

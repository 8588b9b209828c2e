"""A small grammar, one derivation, and f(α | μ): exact, and counted on each side of P*."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots.style import COLUMN, colour

TINY: dict[str, Any] = {"model": rhm.Model(v=4, m=2, L=2), "trials": 10}


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(COLUMN, 5.2), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(1.1, 1)).flat
    rules, tree = top.subplots(2, 1, height_ratios=(1, 1.5))
    _rules(table[table["row"] == "rule"], rules)
    _derivation(table[table["row"] == "derivation"], tree)
    maps = list(table[table["row"] == "f"].groupby("ratio"))
    axes = bottom.subplots(1, len(maps), sharey=True)
    for ax, (ratio, rows) in zip(axes, maps, strict=True):
        f = rows.pivot(index="index", columns="label", values="f")
        image = ax.imshow(f, aspect="auto", vmin=0, vmax=0.6, cmap="cividis")
        patches = rows.drop_duplicates("index")
        for edge in np.flatnonzero(np.diff(patches["parent"])):
            ax.axhline(edge + 0.5, color="white", lw=2)
        ax.set_yticks(range(len(f)), patches["symbols"])
        ax.set_xticks(range(f.shape[1]))
        ax.set(
            xlabel=r"class $\alpha$", title="exact" if np.isinf(ratio) else f"$P = {ratio:g}\\,P^*$"
        )
    axes[0].set_ylabel(r"first patch $\mu$, synonyms grouped")
    bottom.colorbar(image, ax=axes, label=r"$f(\alpha\,|\,\mu)$", extend="max")
    return figure


def _rules(rules: pd.DataFrame, ax: Axes) -> None:
    levels = sorted(rules["level"].unique(), reverse=True)
    for column, level in enumerate(levels):
        look: dict[str, Any] = {"color": colour(int(level) - 1), "va": "center", "fontsize": 7}
        ax.text(column, 0, f"level {level:.0f}", **look)
        for row, (parent, own) in enumerate(rules[rules["level"] == level].groupby("parent"), 1):
            tuples = " | ".join(x.replace(" ", "") for x in own["symbols"])
            ax.text(column, -row, f"{parent:.0f} → {tuples}", **look)
    ax.set(
        xlim=(0, len(levels)),
        ylim=(-rules["parent"].max() - 2, 0.7),
        title="rules; synonyms share a line",
    )
    ax.axis("off")


def _derivation(strings: pd.DataFrame, ax: Axes) -> None:
    by_level = [str(text).split() for text in strings.sort_values("level")["symbols"]]
    for level, symbols in enumerate(by_level):
        places = (np.arange(len(symbols)) + 0.5) / len(symbols)
        for x, symbol in zip(places, symbols, strict=True):
            edge = colour(level - 1) if level else "black"
            ax.text(
                x,
                level,
                symbol,
                ha="center",
                va="center",
                bbox={"boxstyle": "circle", "fc": "white", "ec": edge},
            )
            if level + 1 < len(by_level):
                parents = len(by_level[level + 1])
                ax.plot(
                    [x, (int(x * parents) + 0.5) / parents], [level, level + 1], color=colour(level)
                )
    names = ["input", *["hidden"] * (len(by_level) - 2), "class"]
    ax.set_yticks(range(len(names)), names)
    ax.set(
        xlim=(0, 1),
        ylim=(-0.4, len(names) - 0.6),
        xticks=[],
        title="one derivation",
        frame_on=False,
    )
    ax.tick_params(length=0)

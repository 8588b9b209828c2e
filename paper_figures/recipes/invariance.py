"""Each layer's sensitivity to each level's synonyms, beside the test error and the dimension."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots.style import log_axes, model_text, panels, points

TINY: dict[str, Any] = {"model": rhm.Model(v=4, m=3, L=2), "ratios": (0.3, 1.5), "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    levels, output = table["level"].max(), table["layer"].max()
    figure, axes = panels(levels + 1, 1, height=1.4)
    error = table[table["quantity"] == "error"]
    shown = table[table["quantity"] != "error"]
    for (level, layer), rows in shown.groupby(["level", "layer"]):
        name = "output" if layer == output else f"layer $k$ = {layer}"
        ax = axes[level - 1 if level else levels]
        points(
            ax, rows["P"] / rows["p_star"], rows["value"], rows["stderr"], layer - 1, name, ls=":"
        )
    for level, ax in enumerate(axes[:levels], 1):
        x = error["P"] / error["p_star"]
        points(
            ax, x, error["value"], error["stderr"], 6, "relative test error", ls="--", marker="x"
        )
        log_axes(ax, "", f"$S(k, \\ell = {level})$", log_y=False)
        ax.set_ylim(-0.03, 1.1)
    log_axes(axes[levels], "$P/P^*$", "eff. dimension")
    title = model_text(table["model"].iloc[0])
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, title=title
    )
    return figure

"""Token–token correlation against distance, with noise floors and sampled measurements."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots.style import GREY, colour, legend, log_axes, model_text, panels, points

TINY: dict[str, Any] = {"model": rhm.Model(v=6, m=2, L=3), "sizes": (100,), "trials": 5}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(height=3.3)
    exact = table.drop_duplicates("distance")
    ax.plot(exact["distance"], exact["signal"], color="black", label="exact signal")
    ax.plot(
        exact["distance"],
        1 / exact["p_star_asymptotic"],
        color="black",
        ls=":",
        label="leading order",
    )
    for k, (P, rows) in enumerate(table.groupby("P")):
        ax.plot(rows["distance"], rows["noise"], color=colour(k), ls="--", lw=0.8)
        points(ax, rows["distance"], rows["total"], rows["stderr"], k, f"sampled, $P$ = {P:,}")
    ax.plot([], [], color=GREY, ls="--", lw=0.8, label="exact noise floors")
    log_axes(ax, "distance between the tokens", r"squared correlation $\sum C^2$")
    ax.set_xticks(exact["distance"], map(str, exact["distance"]))
    ax.set_title(f"one grammar of {model_text(table['model'].iloc[0])}")
    legend(ax, below=True, columns=2)
    return figure

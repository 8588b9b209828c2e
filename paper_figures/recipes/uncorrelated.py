"""The same CNN on random and on uncorrelated grammars."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import legend, panels

TINY: dict[str, Any] = {
    "models": [rhm.Model(v=3, m=3, L=3)],
    "ratios": (0.5, 1),
    "grammars": 2,
    "width": 32,
}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(height=3.0)
    series = table["model"] + ": " + table["origin"]
    panel.curves(table.assign(series=series), ax, collapse=True, by="series")
    ax.axhline(1, color="black", lw=0.8, zorder=0)
    legend(ax, below=True, columns=2)
    return figure

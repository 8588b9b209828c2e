"""The trained CNN against kernel regression with its own NTK."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import legend, panels

TINY: dict[str, Any] = {"models": [rhm.Model(v=4, m=3, L=2)], "sizes": (16, 96), "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(height=3.0)
    names = table["model"] + table["learner"].map({"cnn": ": trained", "ntk": ": NTK"})
    panel.curves(table.assign(series=names), ax, collapse=True, by="series")
    legend(ax, below=True, columns=2)
    return figure

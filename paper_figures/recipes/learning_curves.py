"""The main figure: CNN learning curves, and their collapse on P / (n_c m^L)."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import panels

TINY: dict[str, Any] = {"models": [rhm.Model(v=4, m=3, L=2)], "ratios": (0.5, 2), "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure, (raw, collapsed) = panels(1, 2, height=2.9)
    panel.curves(table[table["row"] == "curve"], raw, collapse=False)
    panel.curves(table[table["row"] == "curve"], collapsed, collapse=True)
    figure.legend(*raw.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure

"""The clustering learner's threshold, from one position and from all."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import GREY, legend, panels

TINY: dict[str, Any] = {"models": [rhm.Model(v=v, m=v, L=3) for v in (4, 6)], "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels()
    series = table["positions"].map({"all": "all positions joined", "one": "one position"})
    panel.thresholds(table.assign(series=series), ax, "p_star_asymptotic", by="series")
    law = table["p_star_asymptotic"]
    ax.plot(law, law / np.sqrt(table["n_classes"]), color=GREY, ls="--", label=r"$\sqrt{n_c}\,m^L$")
    ax.autoscale()
    ax.set_ylim(top=4 * ax.get_ylim()[1])  # room for the legend
    legend(ax, title="$v = m = n_c$, $L = 3$")
    return figure

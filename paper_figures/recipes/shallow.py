"""Thresholds at 0.7 of chance against P_max, for three architectures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_validation.fits import power_law
from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import colour, legend, panels

TINY: dict[str, Any] = {
    "models": [rhm.Model(v=v, m=v, L=2) for v in (3, 4)],
    "learners": [sim.Learner("shallow", width=64), sim.Learner("mlp", width=32)],
    "grammars": 1,
}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels()
    panel.thresholds(table, ax, "p_max", by="learner")
    shallow = table[table["learner"] == "shallow"].sort_values("p_max")
    fit = power_law(shallow["p_max"], shallow["threshold"])
    line = np.exp(fit.intercept) * shallow["p_max"] ** fit.slope
    ax.plot(
        shallow["p_max"],
        line,
        "--",
        color=colour(0),
        lw=0.8,
        label=f"fit: exponent {fit.slope:.2f}",
    )
    ax.set_ylabel("threshold at 0.7 of chance")
    legend(ax)
    return figure

"""Each grammar's CNN threshold against its own exact P*."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.fits import power_law
from rhm_validation.plots.style import colour, legend, log_axes, model_text, panels, points

TINY: dict[str, Any] = {"models": [rhm.Model(v=4, m=2, L=3)], "grammars": 3}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels()
    for k, (model, rows) in enumerate(table.groupby("model", sort=False)):
        bracket = (rows["threshold"] - rows["at_least"], rows["at_most"] - rows["threshold"])
        fit, x = power_law(rows["p_star"], rows["threshold"]), np.sort(rows["p_star"])
        name = f"{model_text(model)}: fitted slope {fit.slope:.2f}"
        points(ax, rows["p_star"], rows["threshold"], bracket, k, name, ms=2.5, capsize=0)
        ax.plot(x, np.exp(fit.intercept) * x**fit.slope, "--", color=colour(k), lw=0.8)
    ends = [table["p_star"].min(), table["p_star"].max()]
    ax.plot(ends, ends, color="black", label="threshold = $P^*$")
    log_axes(ax, "the grammar's own exact $P^*$", "its CNN threshold")
    legend(ax, loc="lower right")
    return figure

"""P* for 10 classes and 3 levels, against the number of synonyms."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rhm_validation.plots.style import LAW, colour, legend, log_axes, panels, points

TINY: dict[str, Any] = {"synonyms": (2, 3), "v": 8, "trials": 10}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels()
    ax.plot(table["m"], table["p_star_asymptotic"], color="black", ls="--", label=LAW)
    ax.plot(
        table["m"],
        table["p_star"],
        color=colour(0),
        label=f"exact $P^*$ at $v$ = {table['v'].iloc[0]}",
    )
    points(ax, table["m"], table["crossing"], table["stderr"], 1, "measured crossing")
    log_axes(ax, "synonyms $m$", "$P^*$")
    ax.set_xticks(table["m"])
    legend(ax, title="$n_c = 10$, $L = 3$, $s = 2$")
    return figure

"""Learning curves of local and fully connected Laplace kernels."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rhm_validation.plots.style import P_AXIS, colour, legend, log_axes, panels, points

TINY: dict[str, Any] = {"dimensions": (4,), "sizes": (16, 32, 64), "trials": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(height=3.3)
    for k, ((d, s), rows) in enumerate(table.groupby(["d", "s"])):
        name = f"$d$ = {d}, " + ("fully connected" if s == d else f"$s$ = {s}")
        points(ax, rows["P"], rows["error"], rows["stderr"], k, name)
        last = rows.iloc[-1]
        ax.plot(
            rows["P"], last["error"] * (rows["P"] / last["P"]) ** (-1 / s), color=colour(k), lw=0.8
        )
    log_axes(ax, P_AXIS, "mean squared test error")
    legend(
        ax,
        below=True,
        columns=2,
        title=f"$t$ = {table['t'].iloc[0]}; lines: $P^{{-1/s}}$ through the last point",
    )
    return figure

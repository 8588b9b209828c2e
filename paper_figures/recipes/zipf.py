"""Learning curves for several Zipf exponents, beside the exact P* and the published tail."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rhm_validation.plots.style import (
    ERROR_AXIS,
    GREY,
    P_AXIS,
    colour,
    log_axes,
    model_text,
    panels,
    points,
)

TINY: dict[str, Any] = {"v": 3, "L": 2, "exponents": (1,), "sizes": (8, 32, 128), "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure, (onset, tail) = panels(2, 1, height=2.5)
    for k, (a, rows) in enumerate(table.groupby("a")):
        name = "equal probabilities" if a == -1 else f"$a$ = {a:g}"
        points(onset, rows["P"] / rows["p_star"], rows["error"], rows["stderr"], k, name, ls=":")
        seen = rows[rows["error"] > 0]
        points(tail, seen["P"], seen["error"], seen["stderr"], k)
        tail.axvline(rows["p_star"].iloc[0], color=colour(k), lw=0.6, ls="--", zorder=0)
        if a > 0 and len(late := seen[seen["error"] <= 0.2]):
            slope = -a / (1 + a)
            scale = np.exp(np.log(late["error"] / late["P"] ** slope).mean())
            tail.plot(late["P"], scale * late["P"] ** slope, color=colour(k))
    onset.plot([], [], color=GREY, ls="--", lw=0.6, label="exact $P^*$")
    onset.plot([], [], color=GREY, label="$P^{-a/(1+a)}$, height fitted")
    log_axes(onset, "$P/P^*$", ERROR_AXIS, log_y=False)
    log_axes(tail, P_AXIS, ERROR_AXIS)
    tail.set_ylim(max(tail.get_ylim()[0], 2e-4), 1.5)
    title = model_text(table["model"].iloc[0])
    figure.legend(
        *onset.get_legend_handles_labels(), loc="outside upper center", ncols=2, title=title
    )
    return figure

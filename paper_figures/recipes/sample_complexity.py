"""CNN thresholds against n_c m^L, and their ratio to it as each size varies alone."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import (
    LAW,
    points,
)

TINY: dict[str, Any] = {"series": {"m": [rhm.Model(v=6, m=m, L=3) for m in (2, 3)]}, "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6.8, 3.2), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False).flat
    law, small = left.subplots(), right.subplots(3, 2, sharey=True).ravel()
    names = {**panel.SIZE_AXES, "m = v": "$m = v = n_c$, several $L$"}
    panel.thresholds(table, law, "p_star_asymptotic", by="series")
    panel.common_ratio(table.drop_duplicates("model"), law, "p_star_asymptotic")
    handles, labels = law.get_legend_handles_labels()
    law.legend(handles, [names.get(text, text) for text in labels])
    for k, (ax, (series, rows)) in enumerate(
        zip(small, table.groupby("series", sort=False), strict=False)
    ):
        scale = rows["p_star_asymptotic"]
        points(ax, rows["value"], rows["threshold"] / scale, rows["stderr"] / scale, k)
        ax.set_xlabel(names[series], labelpad=1)
        ax.set_xticks(rows["value"].unique())
    small[0].set_ylim(bottom=0)
    right.supylabel(f"threshold / {LAW}", fontsize=8)
    return figure

"""CNN thresholds against n_c m^L, and their ratio to it as each size varies alone."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import rhm_theory as rhm
from rhm_validation.fits import power_law
from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import COLUMN, GREY, LAW, points

TINY: dict[str, Any] = {"series": {"m": [rhm.Model(v=6, m=m, L=3) for m in (2, 3)]}, "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(COLUMN, 5.0), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(1.4, 1)).flat
    law, small = top.subplots(), bottom.subplots(2, 3, sharey=True).ravel()
    names = {**panel.SIZE_AXES, "m = v": "$m = v$"}
    panel.thresholds(table, law, "p_star_asymptotic", by="series")
    panel.common_ratio(table.drop_duplicates("model"), law, "p_star_asymptotic")
    _power_law(table.drop_duplicates("model"), law)
    handles, labels = law.get_legend_handles_labels()
    law.legend(handles, [names.get(text, text) for text in labels])
    for k, (ax, (series, rows)) in enumerate(
        zip(small, table.groupby("series", sort=False), strict=False)
    ):
        for L, part in rows.groupby(rows["model"].str.extract(r"(L=\d+)", expand=False)):
            ratio, error = (part[x] / part["p_star_asymptotic"] for x in ("threshold", "stderr"))
            points(ax, part["value"], ratio, error, k, ls=":")
            if series == "m = v":
                end = part["value"].iloc[-1], ratio.iloc[-1]
                ax.annotate(
                    f"${L}$", end, (3, -9), textcoords="offset points", ha="right", size=6.5
                )
        ax.set_xlabel(names[series], labelpad=1)
        ax.locator_params(axis="x", integer=True, nbins=3)
    small[0].set_ylim(bottom=0)
    small[0].locator_params(axis="y", integer=True, nbins=5)
    bottom.supylabel(f"threshold / {LAW}", fontsize=8)
    return figure


def _power_law(found: pd.DataFrame, ax: Axes) -> None:
    fit = power_law(found["p_star_asymptotic"], found["threshold"])
    ends, factor = found["p_star_asymptotic"].agg(["min", "max"]), np.exp(fit.intercept)
    name = f"fit: {factor:.1f} ({LAW})$^{{{fit.slope:.2f}}}$"
    ax.plot(ends, factor * ends**fit.slope, color=GREY, ls="-.", lw=0.8, label=name)

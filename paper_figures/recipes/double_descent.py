"""Training and test error of a two-layer network against its width."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rhm_validation.checks.double_descent import first_fit
from rhm_validation.plots.style import GREY, legend, log_axes, model_text, panels, points

TINY: dict[str, Any] = {"P": 32, "widths": (2, 64), "steps": 300, "grammars": 2}


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels()
    points(ax, table["width"], table["error"], table["stderr"], 0, "test", ls=":")
    points(ax, table["width"], table["train_error"], table["train_stderr"], 1, "training", ls=":")
    ax.axvline(first_fit(table), color=GREY, lw=0.8, label="first fit")
    log_axes(ax, "width $H$", "error", log_y=False)
    first = table.iloc[0]
    ax.set_title(
        f"{model_text(first['model'])}, $P$ = {first['P']}, "
        f"{first['label_noise']:.0%} of labels flipped"
    )
    legend(ax)
    return figure

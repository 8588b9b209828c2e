"""The figure of each check that `validate` runs."""

from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from rhm_validation.plots import panels as panel
from rhm_validation.plots.style import legend, model_text, panels


def _one_panel(draw: Callable[..., None], height: float = 2.6) -> Callable[[pd.DataFrame], Figure]:
    def figure(data: pd.DataFrame) -> Figure:
        made, (ax,) = panels(height=height)
        draw(data, ax)
        return made

    return figure


def _scaling(data: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 2, height=2.0)
    groups = list(data.groupby("varied", sort=False))
    for ax, (size, rows) in zip(axes, groups, strict=False):
        panel.scaling(rows, size, ax)
    for ax in axes[len(groups) :]:
        ax.remove()
    figure.suptitle(f"each size varied from {model_text(data['model'].iloc[0])}", fontsize=8)
    return figure


def _learning_curves(data: pd.DataFrame) -> Figure:
    figure, (raw, collapsed, law, exact) = panels(2, 2, height=2.5)
    curves, found = (data[data["row"] == row] for row in ("curve", "threshold"))
    found = found.sort_values(["p_star_asymptotic", "model"])  # the curves' order, so their colours
    panel.curves(curves, raw, collapse=False)
    panel.curves(curves, collapsed, collapse=True)
    figure.legend(*raw.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    for ax, against in ((law, "p_star_asymptotic"), (exact, "p_star")):
        panel.thresholds(found, ax, against)
        panel.common_ratio(found, ax, against)
        legend(ax, handles=[x for x in ax.lines if not str(x.get_label()).startswith("_")])
    return figure


FIGURES: dict[str, Callable[[pd.DataFrame], Figure]] = {
    "enumeration": _one_panel(panel.enumeration),
    "scaling": _scaling,
    "crossing": _one_panel(panel.crossing, height=3.4),
    "one_step": _one_panel(panel.one_step),
    "learning_curves": _learning_curves,
}

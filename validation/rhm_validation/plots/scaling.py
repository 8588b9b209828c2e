"""The loss above its floor against P, beside the staircase and the power law."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rhm_validation.curves import Runs, load_curves
from rhm_validation.plots.axes import Where, legend_entry, literal, log_axes
from rhm_validation.plots.chart import LINE, chart
from rhm_validation.plots.runs import draw_curves
from rhm_validation.scaling import above_floor, by_level, scaling_table


def plot_scaling(
    runs: Runs, ax: Where = None, *, between: tuple[float, float] | None = None, **options: Any
) -> Axes:
    """The test loss of token prediction above its floor, against P, on logarithmic axes.

    The staircase drops to each level's exact optimum at that level's exact pair P*. Over grammars,
    these are a mean and a geometric mean. The thick line is the fit of `scaling_table`, which
    explains `between`, and the legend gives its exponent and 95% interval. The dashed line starts
    at the same point, with the predicted slope. The other options are those of
    `plot_learning_curves`.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        draw_curves(rows, "P", ax)
        for (_, color, _), own in rows.groupby(LINE):
            corners = np.exp(np.log(by_level(own, "step_p_star")).mean()).to_numpy()
            floors = by_level(own, "floor").mean()
            if len(floors) == len(corners) + 1:
                ax.step([corners[0] / 2, *corners], floors, where="post", color=color, lw=0.7)
                legend_entry(ax, "exact staircase", ls="-", lw=0.7)
            fit = fits.loc[own["series_id"].iloc[0]]
            name = literal(f"{fit.label}, ") + "\n" if len(fits) > 1 else ""
            ends = np.array([fit.first_P, fit.last_P])
            losses = fit.prefactor * ends**-fit.exponent
            if np.isfinite(fit.exponent):
                label = f"{name}fit: {fit.exponent:.2f}"
                if np.isfinite(fit.low):
                    label += f" ({fit.low:.2f} to {fit.high:.2f})"
                ax.plot(ends, losses, color=color, lw=4, alpha=0.4, label=label)
            else:
                legend_entry(ax, "too few sizes for a fit")
            if np.isfinite(fit.exponent + fit.predicted):
                losses = losses[0] * (ends / ends[0]) ** -fit.predicted
                label = f"{name}predicted: {fit.predicted:.2f}"
                ax.plot(ends, losses, "--", color=color, label=label)
        log_axes(ax, "inputs $P$", "test loss above the floor (nats)")

    curves = load_curves(runs)
    fits = scaling_table(curves, between=between).set_index("series_id")
    return chart(above_floor(curves), draw, ax, **{"among": curves} | options)

"""Theory laid over a table of runs, such as `rhm_simulations.load_runs` returns."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rhm_theory.support.inputs import InputError
from rhm_validation.curves import (
    NothingToDraw,
    Runs,
    has_steps,
    is_hollow,
    load_curves,
    mean_curves,
    scored,
    threshold_table,
)
from rhm_validation.plots.axes import (
    ERROR_AXIS,
    EXCESS_AXIS,
    GREY,
    LOSS_AXIS,
    P_AXIS,
    Where,
    legend_entry,
    log_axes,
    show_heights,
)
from rhm_validation.plots.chart import LINE, chart, color_of, draw_means
from rhm_validation.plots.thresholds import draw_thresholds
from rhm_validation.predictions import predicted

_TAG: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": "x-small"}


def plot_learning_curves(runs: Runs, ax: Where = None, **options: Any) -> Axes:
    """The relative test error against P, with a line at each model's or given grammar's P*.

    Points are means over converged runs, with standard errors, and are joined only where they
    average the same seeds. Where seeds have their own sizes, as in a search, each run is a small
    dot. Crosses are runs that did not converge. A hollow series has test inputs that may also be
    training inputs. Token prediction is drawn as its test loss, over its grammars' exact optima.

    Parameters
    ----------
    runs
        The table of `load_runs` or some of its rows, a result folder, a `Sweep` or a `Threshold`.
    ax
        The axes to draw on, one for each panel, or an empty figure. By default it is a new pyplot
        figure. The first axes is returned.

    Other Parameters
    ----------------
    hue : str
        The column that chooses the colour, such as "learner" or "m". Series are never averaged:
        those that share a colour and a panel get different markers.
    col : str or list
        The column that chooses the panel, such as "model", or a list of columns.
    colors, labels : list or dict
        One for each series, in the order of `threshold_table`, or a dict by their labels. With
        `hue`, they are for that column's values. The default colours follow the axes' cycle.
    legend : bool, str or dict
        By default it goes where it covers nothing, and otherwise below the axes. Give False for
        none, a place such as "upper right" or "outside", or arguments for `ax.legend`.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        draw_curves(rows, "P", ax)
        if has_steps(rows).any():
            draw_floors(rows[rows["common"] | ~rows.groupby("line")["common"].transform("any")], ax)
            log_axes(ax, P_AXIS, LOSS_AXIS)
        else:
            draw_p_stars(rows, ax)
            _error_axes(rows, ax, P_AXIS)

    table = _of_one_task(runs)
    return chart(table, draw, ax, **{"among": table, **options})


def plot_collapse(
    runs: Runs, ax: Where = None, *, against: str | None = None, **options: Any
) -> Axes:
    """The curves of `plot_learning_curves`, with the same options, against P over a prediction.

    Parameters
    ----------
    against
        "p_star_asymptotic" for n_c m^L, "p_star" for the exact P*, "p_star_pooled",
        "p_star_spectral" or "forecast". A series that the prediction does not cover is refused:
        only P* covers every grammar, and the forecast is for the default CNN. By default it is
        n_c m^L if that covers every series, and otherwise P*.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        draw_curves(rows.assign(ratio=rows["P"] / rows["predicted"]), "ratio", ax)
        ax.axvline(1, color="black", lw=0.7, zorder=0)
        _error_axes(rows, ax, f"$P$ in units of {prediction.symbol}")

    table = _of_one_task(runs)
    prediction, sizes = predicted(table, against)
    return chart(_placed(table, sizes), draw, ax, **{"among": table, **options})


def plot_thresholds(
    runs: Runs,
    ax: Where = None,
    *,
    level: float = 0.1,
    against: str | None = None,
    share: float = 0.5,
    **options: Any,
) -> Axes:
    """The thresholds of `threshold_table`, against P* or any prediction of `plot_collapse`.

    The bar goes from that table's `low` to its `high`, and an arrow is a bound. For token
    prediction each step has a point, marked with its level ℓ, against the exact size at which that
    level's correlations show. The other options are those of `plot_learning_curves`.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for (_, color, marker), own in rows.groupby(LINE):
            fill = "white" if is_hollow(own).any() else color
            draw_thresholds(ax, own["predicted"], own, color=color, marker=marker, mfc=fill)
        heights = rows["threshold"].fillna(rows["at_least"]).fillna(rows["at_most"])
        for point in rows.assign(y=heights).dropna(subset=["step", "y"]).itertuples():
            ax.annotate(rf"$\ell$={point.step}", (point.predicted, point.y), (-4, 2), **_TAG)
        ends = found["predicted"].min() / 1.5, found["predicted"].max() * 1.5
        ax.plot(ends, ends, color="black", label="equality", zorder=1)
        log_axes(ax, name, "threshold" if rows["step"].count() else f"$P$ for {level:g} of chance")

    table = load_curves(runs)
    found = threshold_table(table, level=level, share=share)
    if found.empty:
        raise NothingToDraw(
            "These runs predict tokens, and their grammars' losses have no steps, so there is no "
            "threshold. Draw them with plot_learning_curves."
        )
    if against == "forecast" and level != 0.1:
        raise InputError("The forecast is for level=0.1. Leave level out.")
    name = _p_star_name(found)
    sizes = found["p_star"]
    if against not in (None, "p_star"):
        prediction, sizes = predicted(found, against)
        name = prediction.symbol
    found = _placed(found, sizes)
    return chart(found, draw, ax, **{"among": table, **options})


def draw_curves(runs: pd.DataFrame, x: str, ax: Axes) -> None:
    """The scores of `scored` runs against the column `x`, which grows with P."""
    # A seed that has sizes of its own is not averaged: a mean over changing seeds would zigzag.
    single = ~runs["common"] & (runs.groupby(["line", "seed"])["P"].transform("nunique") > 1)
    for hollow, rows in runs[~single].groupby(is_hollow(runs)):
        means = mean_curves(rows, [*LINE, "common", x], sort=True)
        means["joined"] = means["common"] & (means["converged"] == means["runs"])
        draw_means(means, x, "error", ax, mfc="white" if hollow else "auto")
    for (_, color, marker), rows in runs[single].groupby(LINE):
        ax.plot(rows[x], rows["score"], ls="", c=color, marker=marker, ms=3, mew=0, alpha=0.5)
        legend_entry(ax, "single runs", marker="o", ms=3, mew=0, alpha=0.5)
    for color, rows in runs.dropna(subset="stopped").groupby("color"):
        ax.plot(rows[x], rows["stopped"], "x", color=color)
        legend_entry(ax, "not converged", marker="x")


def draw_p_stars(runs: pd.DataFrame, ax: Axes) -> None:
    """A vertical line at each P*, in the colour of its series."""
    for p_star, rows in runs[np.isfinite(runs["p_star"])].groupby("p_star"):
        ax.axvline(p_star, color=color_of(rows), lw=0.7, zorder=0)
        legend_entry(ax, _p_star_name(runs), marker="|", ms=7, mew=0.7)


def draw_floors(runs: pd.DataFrame, ax: Axes) -> None:
    """Each level's exact optimum, averaged over the seeds of each line."""
    seeds = runs.drop_duplicates(["line", "seed"]).set_index(LINE)
    floors = seeds.filter(regex=r"^floor_\d+$").groupby(LINE).mean().round(9)
    marks = floors.melt(ignore_index=False).reset_index().query("value > 0")
    for loss, rows in marks.groupby("value"):
        ax.axhline(loss, color=color_of(rows), lw=0.6, ls="--", zorder=0)
        legend_entry(ax, "exact optima", lw=0.6, ls="--")
        if len(floors.drop_duplicates()) == 1:
            level = rows["variable"].iloc[0].removeprefix("floor_")
            ax.annotate(f"$L_{{{level}}}$", (1, loss), (9, -2), ("axes fraction", "data"), **_TAG)


def _of_one_task(runs: Runs) -> pd.DataFrame:
    table = load_curves(runs)
    if table["task"].nunique() > 1:
        raise InputError(
            "These runs have several tasks, whose scores share no axis. "
            f"Choose one, as in runs[runs['task'] == {table['task'].iloc[0]!r}]."
        )
    return scored(table)


def _placed(table: pd.DataFrame, sizes: pd.Series) -> pd.DataFrame:
    """The rows whose size, the new column `predicted`, has a place on a logarithmic axis."""
    placed = np.isfinite(sizes) & (sizes > 0)
    if not placed.any():
        raise NothingToDraw("These runs have no finite prediction. Use plot_learning_curves.")
    if not placed.all():
        names = "; ".join(table["label"][~placed].unique())
        warnings.warn(f"These have no finite prediction, and are not drawn: {names}.", stacklevel=3)
    return table.assign(predicted=sizes)[placed]


def _p_star_name(runs: pd.DataFrame) -> str:
    sampled = runs["family"].notna() & (runs["origin"] != "given")
    return "$P^*$ of the sampled mean signal" if sampled.any() else "exact $P^*$"


def _error_axes(runs: pd.DataFrame, ax: Axes, x_label: str) -> None:
    is_ambiguous = "best_error" in runs and (runs["best_error"] > 0).any()
    ax.axhline(0.1, color=GREY, lw=0.5, zorder=0)
    log_axes(ax, x_label, EXCESS_AXIS if is_ambiguous else ERROR_AXIS, "x")
    show_heights(ax, 0, 1)

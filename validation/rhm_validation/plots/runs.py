"""Theory laid over a table of runs, such as `rhm_simulations.load_runs` returns."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.transforms import offset_copy

from rhm_simulations.tasks.registry import task_named
from rhm_theory.support.inputs import InputError
from rhm_validation.curves import Runs, labelled_runs, mean_curves, threshold_table, with_grids
from rhm_validation.plots.facets import Columns, Facets, Where
from rhm_validation.plots.legends import LegendChoice, note, note_of_vertical_lines
from rhm_validation.plots.looks import BySeries, Look, either_spelling
from rhm_validation.plots.style import (
    ERROR_AXIS,
    GREY,
    P_AXIS,
    RELATIVE_ERROR,
    log_axes,
    points,
    thin_line,
)
from rhm_validation.predictions import (
    FORECAST_LEVEL,
    PREDICTIONS,
    chosen_prediction,
    predicted_sizes,
)

_ARROWS: dict[str, dict[str, Any]] = {
    "lower bound": {"ls": "", "marker": r"$\uparrow$", "ms": 7},
    "upper bound": {"ls": "", "marker": r"$\downarrow$", "ms": 7},
}
_TAG: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": "x-small"}
LOSS_AXIS = "test loss (nats)"


@either_spelling
def plot_learning_curves(
    runs: Runs,
    ax: Where = None,
    *,
    hue: str | None = None,
    col: Columns = None,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The relative test error against P, with a line at each model's or given grammar's P*.

    Points are means over converged runs, with standard errors, and are joined only where they
    average the same grammars. Where grammars have their own sizes, each is a thin line.
    Crosses are runs that did not converge. A hollow series has test inputs that may also be
    training inputs. Token prediction is drawn as its test loss, over its grammars' exact optima.

    Parameters
    ----------
    runs
        The table of `load_runs` or some of its rows, a result folder, a `Sweep` or a `Threshold`.
    ax
        The axes to draw on, one for each panel, or an empty figure. By default it is a new pyplot
        figure. The first axes is returned.
    hue
        The column that chooses the colour, such as "learner" or "m". Series are never averaged:
        those that share a colour and a panel get different markers.
    col
        The column that chooses the panel, such as "model", or a list of columns.
    colours, labels
        One for each series, in the order of `threshold_table`, or a dict by series. With `hue`,
        they are for that column's values. The default colours follow the axes' own cycle.
        `colors` is also accepted.
    legend
        By default it goes where it covers nothing, and otherwise below the axes. Give False for
        none, a place such as "upper right" or "outside", or arguments for `ax.legend`.
    """
    table = _of_one_task(runs)
    facets = Facets(table, ax, hue, col, colours, labels)
    for rows, panel in facets:
        _curves(panel, rows.assign(unit=1), facets.looks)
        if _has_steps(table):
            on_curve = rows["common"] | ~rows.groupby("name")["common"].transform("any")
            draw_floors(panel, ((x, facets.looks[k]) for k, x in rows[on_curve].groupby("name")))
            log_axes(panel, P_AXIS, LOSS_AXIS)
        else:
            _error_axes(panel, P_AXIS)
            draw_p_stars(panel, rows, facets.looks)
    return facets.finish(legend)


@either_spelling
def plot_collapse(
    runs: Runs,
    ax: Where = None,
    *,
    against: str | None = None,
    hue: str | None = None,
    col: Columns = None,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The curves of `plot_learning_curves`, with the same options, against P over a prediction.

    Parameters
    ----------
    against
        "p_star_asymptotic" for n_c m^L, "p_star" for the exact P*, "p_star_pooled" or "forecast".
        A series that the prediction does not cover is refused: only P* covers more than the dense
        RHM, and the forecast is for the default CNN. By default it is n_c m^L if that covers every
        series, and otherwise P*.
    """
    table = _of_one_task(runs)
    against = chosen_prediction(table, against)
    table = _finite(table.assign(unit=table["name"].map(predicted_sizes(table, against))), against)
    facets, symbol = Facets(table, ax, hue, col, colours, labels), PREDICTIONS[against].symbol
    for rows, panel in facets:
        _curves(panel, rows, facets.looks)
        panel.axvline(1, color="black", lw=0.8, label=f"$P$ = {symbol}", zorder=0, gid="note")
        _error_axes(panel, f"$P$ / ({symbol})" if "m^L" in symbol else f"$P$ / {symbol}")
    return facets.finish(legend)


@either_spelling
def plot_thresholds(
    runs: Runs,
    ax: Where = None,
    *,
    level: float = 0.1,
    against: str = "p_star",
    share: float = 0.5,
    hue: str | None = None,
    col: Columns = None,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The thresholds of `threshold_table`, against any prediction that `plot_collapse` takes.

    The bar goes from that table's `low` to its `high`, and a threshold without them has no bar.
    An arrow is a bound. For token prediction each step has a point, marked with its level ℓ,
    against the exact size at which that level's correlations show. The other options are those
    of `plot_learning_curves`.
    """
    every, found = labelled_runs(runs), threshold_table(runs, level=level, share=share)
    against, steps = chosen_prediction(every, against), found["step"].notna()
    if found.empty:
        raise InputError(
            "These runs predict tokens, and their grammars' losses have no steps, so there is no "
            "threshold. Draw them with plot_learning_curves."
        )
    if against == "forecast" and level != FORECAST_LEVEL:
        raise InputError(f"The forecast is for level={FORECAST_LEVEL}. Leave level out.")
    own = found[["threshold", "low", "high", "step"]].assign(
        name=found["series"],
        unit=found["p_star"]
        if against == "p_star"
        else found["series"].map(predicted_sizes(every, against)),
        bound=found["at_least"].fillna(found["at_most"]).where(found["threshold"].isna()),
        arrow=np.where(found["at_least"].notna(), "lower bound", "upper bound"),
    )
    firsts = every.drop(columns=own.columns.drop("name"), errors="ignore").drop_duplicates("name")
    table = _finite(own.merge(firsts, on="name"), against)
    facets = Facets(table, ax, hue, col, colours, labels)
    name = _p_star_name(table) if against == "p_star" else PREDICTIONS[against].symbol
    ends = np.array([table["unit"].min() / 1.5, table["unit"].max() * 1.5])
    for rows, panel in facets:
        for series, some in rows.groupby("name", sort=False):
            _thresholds(panel, some, facets.looks[series])
        panel.margins(y=0.1)  # room for the arrows
        panel.plot(ends, ends, color="black", label=f"threshold = {name}", gid="note")
        log_axes(
            panel, name, "threshold" if steps.any() else f"$P$ at {RELATIVE_ERROR} = {level:g}"
        )
    return facets.finish(legend)


def _thresholds(ax: Axes, rows: pd.DataFrame, look: Look) -> None:
    x, size = rows["unit"], rows["threshold"]
    bars = np.clip([size - rows["low"], rows["high"] - size], 0, None)
    points(ax, x, size, bars, 0, look.label, **_style(rows, look))
    for kind, some in rows.dropna(subset="bound").groupby("arrow"):
        # The series' marker is at the bound, and the arrow starts from it.
        ax.plot(some["unit"], some["bound"], ls="", ms=2.5, **look.style)
        shift = offset_copy(ax.transData, ax.figure.figure, 0, 6 - 12 * ("upper" in kind), "points")
        place: dict[str, Any] = {"color": look.colour, "transform": shift, "clip_on": False}
        ax.plot(some["unit"], some["bound"], **_ARROWS[kind], **place)
        note(ax, kind, color=GREY, **_ARROWS[kind])
    for step, unit, P in zip(rows["step"], x, size.fillna(rows["bound"]), strict=True):
        if pd.notna(step) and np.isfinite([unit, P]).all():
            ax.annotate(rf"$\ell$={step}", (unit, P), (-4, 2), color=look.colour, **_TAG)


def _finite(table: pd.DataFrame, against: str) -> pd.DataFrame:
    """The rows whose prediction, `unit`, has a place on a logarithmic axis."""
    placed = np.isfinite(table["unit"]) & (table["unit"] > 0)
    if not placed.any():
        raise InputError(f"These runs have no finite {against}. Use plot_learning_curves.")
    if not placed.all():
        names = "; ".join(table["name"][~placed].unique())
        warnings.warn(f"These have no finite {against}, and are not drawn: {names}.", stacklevel=4)
    return table[placed]


def _p_star_name(runs: pd.DataFrame) -> str:
    sampled = runs["model"].str.startswith("family=") & (runs["origin"] != "given")
    return "$P^*$ of the sampled mean signal" if sampled.any() else "exact $P^*$"


def _has_steps(runs: pd.DataFrame) -> bool:
    return task_named(runs["task"].iloc[0]).score.has_steps


def _of_one_task(runs: Runs) -> pd.DataFrame:
    table = labelled_runs(runs)
    if table["task"].nunique() > 1:
        raise InputError(
            "These runs have several tasks, whose scores share no axis. "
            f"Choose one, as in runs[runs['task'] == {table['task'].iloc[0]!r}]."
        )
    return with_grids(table)


def _curves(ax: Axes, runs: pd.DataFrame, chosen: Mapping[str, Look]) -> None:
    """The scores against P over each series' `unit`."""
    runs, units = runs.assign(x=runs["P"] / runs["unit"]), runs.groupby("name")["unit"].first()
    sizes = runs.groupby(["name", "seed"], dropna=False)["P"].transform("nunique")
    own = ~runs["common"] & (sizes > 1) & runs["seed"].notna()
    for name, rows in mean_curves(runs[~own]).groupby("series", sort=False):
        look, x = chosen[name], rows["P"] / units[name]
        points(ax, x, rows["error"], rows["stderr"], 0, look.label, **_style(rows, look))
        whole = rows["error"].where(rows["converged"] == rows["runs"])[rows["common"]]
        ax.plot(x[rows["common"]], whole, ls=":", lw=thin_line(), color=look.colour)
    labelled = set(runs.loc[~own, "name"])
    # Lines for only some of a series' grammars would misstate its spread.
    drawn = own.groupby(runs["name"]).transform("any") & (sizes > 1) & runs["seed"].notna()
    apart = runs[drawn].groupby(["name", "seed"]).groups.keys()
    by_grammar = runs.groupby(["name", "seed"], sort=False)
    for name, seed in apart:
        curve, look = by_grammar.get_group((name, seed)).groupby("x")["score"].mean(), chosen[name]
        label = None if name in labelled else look.label
        ax.plot(curve.dropna(), ms=2, lw=0.5, alpha=0.7, label=label, **look.style)
        labelled.add(name)
    stopped = runs[runs["score"].isna() & runs["last_score"].notna()]
    for name, rows in stopped.groupby("name", sort=False):
        ax.plot(rows["x"], rows["last_score"], "x", color=chosen[name].colour)
    for shown, text in (
        (len(stopped), "crosses: not converged"),
        (apart, "thin lines: one grammar"),
        (runs["common"][drawn].any(), "means: only the grammars that share their sizes"),
    ):
        if shown:
            note(ax, text)


def _error_axes(ax: Axes, x_label: str) -> None:
    log_axes(ax, x_label, ERROR_AXIS, log_y=False)
    ax.axhline(0.1, color=GREY, lw=0.5, zorder=0)
    ax.set_ylim(min(-0.03, ax.dataLim.y0 - 0.02), max(1.05, ax.get_ylim()[1]))


def draw_p_stars(ax: Axes, runs: pd.DataFrame, chosen: Mapping[str, Look]) -> None:
    """A line at each P*, in the colour of its series or, if they have several, in grey."""
    owners = runs[np.isfinite(runs["p_star"])].drop_duplicates("name").groupby("p_star")["name"]
    colours = []
    for p_star, names in owners:
        colour, *others = {to_hex(chosen[name].colour) for name in names}
        colours.append(GREY if others else colour)
        ax.axvline(p_star, color=colours[-1], lw=0.8, alpha=0.7, zorder=0)
        shape, *shapes = {chosen[name].marker for name in names}
        if len(owners) > 1 and not shapes and chosen[names.iloc[0]].label is None:
            top: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            ax.plot(p_star, 1, marker=shape, color=colours[-1], **top)
    note_of_vertical_lines(ax, _p_star_name(runs), colours)


def draw_floors(ax: Axes, series: Iterable[tuple[pd.DataFrame, Look]]) -> None:
    """Each level's exact optimum, averaged over the runs of each series. Shared ones are grey."""
    drawn: dict[tuple[float, ...], Any] = {}
    owners: dict[tuple[float, ...], Look] = {}
    for runs, look in series:
        runs = runs.filter(regex=r"^floor_\d+$").assign(seed=runs.get("seed", 0))
        by_grammar = runs.groupby("seed", dropna=False).first()
        if floors := tuple(by_grammar.mean().dropna().round(9)):
            drawn[floors] = look.colour if owners.setdefault(floors, look) is look else GREY
    for floors, colour in drawn.items():
        for loss in (x for x in dict.fromkeys(floors) if x > 0):
            ax.axhline(loss, color=colour, lw=0.6, ls="--", zorder=0)
            if len(drawn) == 1:
                tag = f"$L_{{{floors.index(loss)}}}$"
                ax.annotate(tag, (0, loss), (9, 2), ("axes fraction", "data"), **_TAG)
    if len({to_hex(colour) for colour in drawn.values()}) == 1:
        note(ax, "exact optima", color=colour, lw=0.6, ls="--")
    elif drawn:
        note(ax, "dashed: exact optima")


def _style(rows: pd.DataFrame, look: Look) -> dict[str, Any]:
    """Hollow points where test inputs may be training inputs, which only matters for classes."""
    hollow = rows["may_overlap"].any() and not ("task" in rows and _has_steps(rows))
    return look.style | ({"mfc": "white"} if hollow else {})

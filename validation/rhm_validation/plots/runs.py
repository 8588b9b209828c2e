"""Theory laid over a table of runs, such as `rhm_simulations.load_runs` returns."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from rhm_simulations.tasks.registry import task_named
from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.curves import (
    Runs,
    labelled_runs,
    mean_curves,
    table_of_runs,
    threshold_table,
    with_grids,
)
from rhm_validation.plots.looks import (
    BySeries,
    LegendChoice,
    Look,
    add_legend,
    looks,
    note,
    note_of_vertical_lines,
)
from rhm_validation.plots.style import (
    ERROR_AXIS,
    GREY,
    LAW,
    P_AXIS,
    RELATIVE_ERROR,
    axes,
    log_axes,
    points,
    thin_line,
)

_ARROWS: dict[str, dict[str, Any]] = {
    "lower bound": {"ls": "", "marker": r"$\uparrow$", "ms": 7},
    "upper bound": {"ls": "", "marker": r"$\downarrow$", "ms": 7},
}
_TAG: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": "x-small"}
_NO_LAW = "These runs predict tokens, and n_c m^L is the law for classification."
_UNITS = {"p_star_asymptotic": LAW, "p_star": "$P^*$"}
_COLLAPSED = {"p_star_asymptotic": f"$P$ / ({LAW})", "p_star": "$P/P^*$"}
LOSS_AXIS = "test loss (nats)"


def plot_learning_curves(
    runs: Runs,
    ax: Axes | None = None,
    *,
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
        The axes to draw on, which are also returned. By default, a new pyplot figure's.
    colours, labels
        One for each series, in the order of `threshold_table`, or a dict by series. The default
        colours follow the axes' own cycle.
    legend
        False for none, a place such as "upper right" or "outside", or arguments for `ax.legend`.
    """
    table, ax = _of_one_task(runs), axes(ax)
    chosen = _curves(ax, table, colours, labels)
    if _has_steps(table):
        on_curve = table["common"] | ~table.groupby("name")["common"].transform("any")
        draw_floors(ax, ((rows, chosen[name]) for name, rows in table[on_curve].groupby("name")))
        log_axes(ax, P_AXIS, LOSS_AXIS)
        return add_legend(ax, legend)
    # Several learners on one model share a P*, which then takes no learner's colour.
    owners = table[np.isfinite(table["p_star"])].drop_duplicates("name").groupby("p_star")["name"]
    shared = (owners.size() > 1).any()
    lines = {x: GREY if shared else chosen[names.iloc[0]].colour for x, names in owners}
    for p_star, colour in lines.items():
        ax.axvline(p_star, color=colour, lw=0.8, alpha=0.7, zorder=0)
    note_of_vertical_lines(ax, _p_star_name(table["model"]), list(lines.values()))
    return add_legend(ax, legend)


def plot_collapse(
    runs: Runs,
    ax: Axes | None = None,
    *,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The curves of `plot_learning_curves` against P / (n_c m^L), with the same options.

    That law is the dense RHM's. If any series is of another kind, all are drawn against P / P*.
    """
    table = _of_one_task(runs)
    if _has_steps(table):
        raise InputError(f"{_NO_LAW} Draw them with plot_learning_curves.")
    unit = "p_star_asymptotic" if table["p_star_asymptotic"].notna().all() else "p_star"
    _curves(ax := axes(ax), table, colours, labels, unit)
    ax.axvline(1, color="black", lw=0.8, label=f"$P$ = {_UNITS[unit]}", zorder=0, gid="note")
    return add_legend(ax, legend)


def plot_thresholds(
    runs: Runs,
    ax: Axes | None = None,
    *,
    level: float = 0.1,
    against: str = "p_star",
    share: float = 0.5,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The thresholds of `threshold_table`, against "p_star" or "p_star_asymptotic".

    The bar is the 95% interval over grammars or, for one curve, the two sizes around its crossing.
    An arrow is a bound. For token prediction each step has a point, marked with its level ℓ,
    against the exact size at which that level's correlations show. The other options are those
    of `plot_learning_curves`.
    """
    against = one_of("prediction", against, ("p_star", "p_star_asymptotic"))
    table = threshold_table(runs, level=level, share=share)
    steps = table["step"].notna()
    if table.empty:
        raise InputError(
            "These runs predict tokens, and their grammars' losses have no steps, so there is no "
            "threshold. Draw them with plot_learning_curves."
        )
    if table[against].isna().all():
        raise InputError(f"These runs have no {against}. Use plot_learning_curves.")
    if steps.any() and against != "p_star":
        raise InputError(f"{_NO_LAW} Leave against out.")
    chosen = looks(ax := axes(ax), table["series"], colours, labels)
    table["may_overlap"] &= ~steps
    table["bound"] = table["at_least"].fillna(table["at_most"]).where(table["threshold"].isna())
    table["arrow"] = np.where(table["at_least"].notna(), "lower bound", "upper bound")
    for name, rows in table.groupby("series", sort=False):
        look, x, size = chosen[name], rows[against], rows["threshold"]
        bars = np.clip([size - rows["low"], rows["high"] - size], 0, None)
        points(ax, x, size, bars, look.number, look.label, **_style(rows, look))
        for kind, some in rows.dropna(subset="bound").groupby("arrow"):
            ax.plot(some[against], some["bound"], color=look.colour, **_ARROWS[kind])
            note(ax, kind, color=GREY, **_ARROWS[kind])
        for step, *place in zip(rows["step"], x, size.fillna(rows["bound"]), strict=True):
            if pd.notna(step) and np.isfinite(place).all():
                ax.annotate(rf"$\ell$={step}", tuple(place), (-4, 2), color=look.colour, **_TAG)
    name, finite = (
        _p_star_name(table_of_runs(runs, ())["model"]) if against == "p_star" else LAW,
        table[against] < math.inf,
    )
    ends = np.array([table[against][finite].min() / 1.5, table[against][finite].max() * 1.5])
    ax.plot(ends, ends, color="black", label=f"threshold = {name}", gid="note")
    log_axes(ax, name, "threshold" if steps.any() else f"$P$ at {RELATIVE_ERROR} = {level:g}")
    return add_legend(ax, legend)


def _p_star_name(models: pd.Series) -> str:
    return (
        "$P^*$ of the sampled mean signal"
        if models.str.startswith("family=").any()
        else "exact $P^*$"
    )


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


def _curves(
    ax: Axes, runs: pd.DataFrame, colours: BySeries, labels: BySeries, unit: str | None = None
) -> dict[str, Look]:
    chosen, token = looks(ax, runs["name"], colours, labels), _has_steps(runs)
    runs = runs.assign(x=runs["P"] / (runs[unit] if unit else 1))
    sizes = runs.groupby(["name", "seed"], dropna=False)["P"].transform("nunique")
    own = ~runs["common"] & (sizes > 1) & runs["seed"].notna()
    for name, rows in mean_curves(runs[~own]).groupby("series", sort=False):
        look, x = chosen[name], rows["P"] / (rows[unit] if unit else 1)
        points(ax, x, rows["error"], rows["stderr"], look.number, look.label, **_style(rows, look))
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
        ax.plot(
            curve.dropna(), marker=".", ms=2.5, lw=0.5, alpha=0.7, color=look.colour, label=label
        )
        labelled.add(name)
    stopped = runs[runs["score"].isna() & runs["last_score"].notna()]
    for name, rows in stopped.groupby("name", sort=False):
        ax.plot(rows["x"], rows["last_score"], "x", color=chosen[name].colour)
    for shown, text in (
        (len(stopped), "crosses: not converged"),
        (apart, "thin lines: one grammar"),
    ):
        if shown:
            note(ax, text)
    if not token:
        log_axes(ax, _COLLAPSED[unit] if unit else P_AXIS, ERROR_AXIS, log_y=False)
        ax.axhline(0.1, color=GREY, lw=0.5, zorder=0)
        ax.set_ylim(-0.03, max(1.05, ax.get_ylim()[1]))
    return chosen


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
    return {"color": look.colour, **({"mfc": "white"} if hollow else {})}

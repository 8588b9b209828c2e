"""A causal model's loss at each position, over its floor."""

import os
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rhm_simulations.runs.saved import load_losses
from rhm_simulations.store.spec import USABLE
from rhm_simulations.store.tables import load_runs
from rhm_theory.support.inputs import InputError
from rhm_theory.support.storage import PathLike
from rhm_validation.curves import labelled_runs
from rhm_validation.plots.looks import BySeries, LegendChoice, add_legend, looks, note
from rhm_validation.plots.style import axes

if TYPE_CHECKING:
    from rhm_simulations import Run

_MARKED_POSITIONS = 64


def plot_losses(
    source: "Run | pd.DataFrame | PathLike",
    ax: Axes | None = None,
    *,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The test loss of next-token prediction against the position, over the grammar's floor.

    `source` is a `Run`, the result of `score_logits`, rows of `load_losses`, or a result folder.
    Of a folder it draws each series at its largest P, as the mean over the converged runs and
    over their floors. The other options are those of `plot_learning_curves`.
    """
    table, ax = _named(source), axes(ax)
    chosen = looks(ax, table["name"], colours, labels)
    means = table.groupby(["name", "position"], sort=False)[["loss", "floor"]].mean()
    floors = means["floor"].round(9).unstack().drop_duplicates()
    for name, look in chosen.items():
        rows = means.loc[name]
        marker: dict[str, Any] = (
            {"marker": "o", "ls": ":"} if len(rows) <= _MARKED_POSITIONS else {}
        )
        ax.plot(rows.index, rows["loss"], color=look.colour, label=look.label, lw=0.6, **marker)
    for name, floor in floors.iterrows():
        colour = "black" if len(floors) == 1 else chosen[name].colour
        ax.step(floor.index, floor, where="mid", color=colour, lw=0.8, zorder=1)
    note(ax, "floor", color="black", lw=0.8, ls="-")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="position", ylabel="test loss (nats)", ylim=(0, None))
    return add_legend(ax, legend)


def _named(source: "Run | pd.DataFrame | PathLike") -> pd.DataFrame:
    names: dict[str, str] = {}
    if isinstance(source, str | os.PathLike):
        table = load_losses(source).query("status in @USABLE", local_dict={"USABLE": USABLE})
        table = table[table["P"] == table.groupby("series")["P"].transform("max")]
        if table.empty:
            raise InputError(f"No run of {source} on next tokens converged. Draw load_losses.")
        runs = load_runs(source)
        names = dict(labelled_runs(runs[runs["key"].isin(table["key"])])[["series", "name"]].values)
    else:
        table = getattr(source, "losses", source)
    if not isinstance(table, pd.DataFrame) or not {"position", "loss", "floor"} <= {*table}:
        raise InputError("These are no losses by position. Give a Run, or a result folder.")
    if "series" not in table:
        return table.assign(name="network")
    return table.assign(name=table["series"].replace(names) + ", P=" + table["P"].astype(str))

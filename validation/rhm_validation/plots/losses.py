"""A causal model's loss at each position, over its floor."""

import os
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rhm_simulations.runs.saved import load_losses
from rhm_simulations.store.spec import USABLE
from rhm_theory.support.inputs import InputError
from rhm_theory.support.storage import PathLike
from rhm_validation.histories import series_labels, warn_of_missing, with_run_columns
from rhm_validation.plots.facets import Columns, Facets, Where, columns_named, line_names
from rhm_validation.plots.legends import LegendChoice, note
from rhm_validation.plots.looks import BySeries, either_spelling
from rhm_validation.plots.runs import LOSS_AXIS
from rhm_validation.plots.style import thin_line

if TYPE_CHECKING:
    from rhm_simulations import Run

_MOST_MARKERS = 32


@either_spelling
def plot_losses(
    source: "Run | pd.DataFrame | PathLike",
    ax: Where = None,
    *,
    hue: str | None = None,
    col: Columns = None,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The test loss of next-token prediction against the position, over the grammar's floor.

    `source` is a `Run`, the result of `score_logits`, rows of `load_losses`, or a result folder.
    A line is the mean over the converged runs of one series and size, and its floor is the mean
    of theirs. Of a folder it draws each series at its largest P, unless `hue` or `col` is "P".
    The other options are those of `plot_learning_curves`.
    """
    folder = isinstance(source, str | os.PathLike)
    table = with_run_columns(load_losses(source), source) if folder else _table(source)  # type: ignore[arg-type]
    split = [*columns_named(table, "col", col), *columns_named(table, "hue", hue)]
    if "status" in table:
        every, table = table, table[table["status"].isin(USABLE)]
        if table.empty:
            raise InputError("None of these runs converged, so there is no loss to draw.")
        warn_of_missing(every, table, "did not converge")
    if folder and "P" not in split:
        table = table[table["P"] == table.groupby("label")["P"].transform("max")]
    table = table.assign(name=line_names(table, ["P"], split))
    facets = Facets(table, ax, hue, col, colours, labels, brief="series" in table)
    for rows, panel in facets:
        means = rows.groupby(["name", "position"], sort=False)[["loss", "floor"]].mean()
        for name in rows["name"].unique():
            look, loss = facets.looks[name], means.loc[name, "loss"]
            marks = {"markevery": -(-len(loss) // _MOST_MARKERS), **look.style}
            panel.plot(loss, label=look.label, ls=":", lw=thin_line(), **marks)
        floors = means["floor"].round(9).unstack()
        for _, alike in floors.groupby(floors.astype(str).apply(tuple, axis=1)):
            own = len(alike) == 1 < len(floors)
            colour = facets.looks[alike.index[0]].colour if own else "black"
            panel.step(alike.columns, alike.iloc[0], where="mid", color=colour, lw=0.8, zorder=1)
        note(panel, "floor", color="black", lw=0.8, ls="-")
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        panel.set(xlabel="position", ylabel=LOSS_AXIS, ylim=(0, None))
    return facets.finish(legend)


def _table(source: object) -> pd.DataFrame:
    table = getattr(source, "losses", source)
    if not isinstance(table, pd.DataFrame) or not {"position", "loss", "floor"} <= {*table}:
        raise InputError("These are no losses by position. Give a Run, or a result folder.")
    return table.assign(label=series_labels(table) if "series" in table else "network")

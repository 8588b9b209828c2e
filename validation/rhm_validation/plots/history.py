"""What was recorded during training, against the step."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.histories import (
    History,
    Layers,
    Levels,
    chosen_rows,
    mean_lines,
    table_of_history,
    warn_of_missing,
)
from rhm_validation.plots.facets import Columns, Facets, Where, columns_named, is_new, line_names
from rhm_validation.plots.legends import LegendChoice
from rhm_validation.plots.looks import BySeries, either_spelling
from rhm_validation.plots.runs import LOSS_AXIS, draw_floors
from rhm_validation.plots.style import literal, log_axes, points

AXES = {
    "step": "training step",
    "inputs": "inputs seen",
    "loss": "training loss (nats)",
    "test_loss": LOSS_AXIS,
    "error": "test error",
    "train_error": "training error",
    "sensitivity": "sensitivity to synonyms",
    "shift_sensitivity": "sensitivity to shifts",
    "dimension": "effective dimension",
    "validity": "share of valid strings",
}
_UNITS = {"loss": "loss (nats)", "test_loss": "loss (nats)", "train_error": "error"}
_MOST_IN_A_PANEL = 10


@either_spelling
def plot_history(
    history: History,
    ax: Where = None,
    *,
    quantity: str | None = None,
    layer: Layers = None,
    level: Levels = None,
    against: str = "step",
    hue: str | None = None,
    col: Columns = None,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """Recorded values against the step, from a `Run`, a result folder or their history.

    A line is the mean over the seeds of one series at one size, with its standard error, whether
    or not its runs converged. A run that has ended keeps its last value, so that every point
    averages the same runs. Give ``hue="seed"`` to see each run. Step 0 has no place on the
    logarithmic axis, and is left out. The test loss of token prediction is drawn over the exact
    optima.

    Unless you give axes, colours or labels, unlike quantities get panels of their own, and so do
    series and levels where a panel would hold more than ten lines. The other options are those of
    `plot_learning_curves`. By default the colour shows P, if the sizes differ.

    Parameters
    ----------
    quantity
        Draw only this quantity.
    layer, level
        Draw only this layer or level, or those of a list, of the quantities that have them.
    against
        "step", or "inputs" for the number of inputs seen: an online run's learning curve.
    """
    against = one_of("axis", against, ("step", "inputs"))
    asked = table_of_history(history, against)
    if quantity is not None:
        asked = asked[asked["quantity"] == one_of("quantity", quantity, asked["quantity"].unique())]
    table = chosen_rows(asked, layer, level)
    if (table := table[table[against] > 0]).empty:
        raise InputError("Nothing was recorded after step 0, so there is nothing to draw.")
    which = "".join(f" for the {k} {x!r}" for k, x in (("layer", layer), ("level", level)) if x)
    warn_of_missing(asked, table.dropna(subset="value"), f"recorded no value after step 0{which}")
    size = "P"
    if hue is colours is labels is None and "P" in table and table["P"].nunique() > 1:
        table, hue = _with_sizes(table)
        size = hue
    cols, hues = columns_named(table, "col", col), columns_named(table, "hue", hue)
    parts = [size, *["quantity"] * (table["quantity"].nunique() > 1), "layer", "level"]
    table = table.assign(name=line_names(table, parts, [*cols, *hues]))
    lines = mean_lines(table, against)
    lines["units"] = lines["quantity"].replace(_UNITS)
    if lines["value"].isna().any():
        names = "; ".join(lines["name"][lines["value"].isna()].unique())
        warnings.warn(f"These lines have gaps where a run has no value: {names}.", stacklevel=3)
    if is_new(ax) and colours is labels is None:
        cols = _panels(lines.drop_duplicates("name"), cols, hues)
    facets = Facets(lines, ax, hue, cols, colours, labels, brief=True)
    for rows, panel in facets:
        for name, line in rows.groupby("name", sort=False):
            look = facets.looks[name]
            points(panel, line["x"], line["value"], line["stderr"], 0, ls=":", **look.style)
        losses = table[table["name"].isin(rows["name"]) & (table["quantity"] == "test_loss")]
        draw_floors(panel, ((x, facets.looks[name]) for name, x in losses.groupby("name")))
        only_losses = bool((rows["units"] == _UNITS["loss"]).all())
        log_axes(panel, AXES[against], _y_label(rows), log_y=only_losses)
    return facets.finish(legend)


def _with_sizes(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The column for the sizes: P, or its ratio to a prediction if the models share those."""
    sizes = table.drop_duplicates(["label", "P"])
    for name, unit in (("P/P*", "p_star"), ("P/(n_c m^L)", "p_star_asymptotic")):
        ratios = (table["P"] / table.get(unit, np.nan)).map(lambda x: float(f"{x:.2g}"))
        own = ratios[sizes.index]
        distinct = own.groupby(sizes["label"]).nunique().sum() == len(sizes)
        if distinct and (own > 0).all() and own.nunique() < sizes["P"].nunique():
            return table.assign(**{name: ratios}), name
    return table, "P"


def _panels(lines: pd.DataFrame, cols: list[str], hues: Sequence[str]) -> list[str]:
    """The user's columns, and then those that keep each panel readable."""
    cols = [*cols, "units"]
    for column in ("label", "level"):
        crowded = lines.groupby(cols, dropna=False).size().max() > _MOST_IN_A_PANEL
        splits = lines.groupby([*cols, *hues], dropna=False)[column].nunique().max() > 1
        compared = column == "label" and any(
            lines.groupby("label")[x].nunique().max() == 1 for x in hues
        )
        if crowded and splits and not compared:
            cols.insert(0 if column == "label" else len(cols), column)
    return [x for x in cols if x != "units" or lines[x].nunique() > 1]


def _y_label(rows: pd.DataFrame) -> str:
    (quantity, *others), (units, *unlike) = rows["quantity"].unique(), rows["units"].unique()
    return (
        "recorded value" if unlike else units if others else AXES.get(quantity, literal(quantity))
    )

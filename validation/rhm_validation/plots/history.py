"""What was recorded during training, against the step."""

import os
import warnings

import pandas as pd
from matplotlib.axes import Axes

from rhm_simulations.runs.saved import load_history
from rhm_simulations.runs.training import Run
from rhm_theory.support.inputs import InputError, one_of
from rhm_theory.support.storage import PathLike
from rhm_validation.names import own_settings
from rhm_validation.plots.looks import BySeries, LegendChoice, add_legend, looks
from rhm_validation.plots.runs import LOSS_AXIS, draw_floors
from rhm_validation.plots.style import axes, literal, log_axes, points

_AXES = {
    "step": "training step",
    "inputs": "inputs seen",
    "loss": "training loss (nats)",
    "test_loss": LOSS_AXIS,
    "error": "test error",
    "train_error": "training error",
    "sensitivity": "sensitivity to synonyms",
    "dimension": "effective dimension",
}


def plot_history(
    history: pd.DataFrame | Run | PathLike,
    ax: Axes | None = None,
    *,
    quantity: str | None = None,
    layer: str | None = None,
    against: str = "step",
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """Recorded values against the step, from a `Run`, a result folder or their history.

    Each run has a line of its own, since runs end at different steps. Step 0 has no place on the
    logarithmic axis, and is left out. The test loss of token prediction is drawn over the exact
    optima. The other options are those of `plot_learning_curves`.

    Parameters
    ----------
    quantity, layer
        Draw only this quantity, or only this layer of the quantities that have layers.
    against
        "step", or "inputs" for the number of inputs seen: an online run's learning curve.
    """
    against = one_of("axis", against, ("step", "inputs"))
    asked = _chosen(_table(history, against), quantity, None)
    table = _chosen(asked, None, layer)
    if (table := table[table[against] > 0]).empty:
        raise InputError("Nothing was recorded after step 0, so there is nothing to draw.")
    _warn_of_missing(asked, table[table["value"].notna()], layer)
    table, ax = table.assign(name=_names(table)), axes(ax)
    look_of, series = looks(ax, table["name"], colours, labels), table.groupby("name", sort=False)
    for name, rows in series:
        look, runs = look_of[name], rows.groupby("key") if "key" in rows else [(None, rows)]
        for k, (_, run) in enumerate(runs):
            values = run[against], run["value"], run.get("stderr")
            named = not k and (len(series) > 1 or labels is not None)
            label = look.label if named else None
            points(ax, *values, look.number, label, color=look.colour, ls=":")
    losses = table[table["quantity"] == "test_loss"]
    by_grammar = losses.groupby([x for x in ("name", "seed") if x in losses])
    draw_floors(ax, ((rows, look_of[name]) for (name, *_), rows in by_grammar))
    shown = list(table["quantity"].unique())
    only_losses = set(shown) <= {"loss", "test_loss"}
    y_axis = "loss (nats)" if only_losses else "recorded value"
    if len(shown) == 1:
        y_axis = _AXES.get(shown[0], literal(shown[0]))
    if "layer" in table and table["layer"].nunique(dropna=False) == table["layer"].nunique() == 1:
        y_axis += f" ({literal(table['layer'].iloc[0])})"
    log_axes(ax, _AXES[against], y_axis, log_y=only_losses)
    return add_legend(ax, legend)


def _table(history: object, against: str) -> pd.DataFrame:
    if isinstance(history, Run):
        floors = {f"floor_{k}": loss for k, loss in enumerate(history.level_losses or ())}
        return history.history.assign(**floors)
    if isinstance(history, str | os.PathLike):
        return load_history(history)
    if not isinstance(history, pd.DataFrame):
        raise InputError(
            f"A value of type {type(history).__name__} is not a history. Give a run or a result "
            "folder that was made with record=[...], or the table of sim.load_history."
        )
    if missing := [name for name in (against, "quantity", "value") if name not in history]:
        raise InputError(
            f"The table has no column {', '.join(missing)}, so it is not a history. Give "
            "run.history, or sim.load_history(folder)."
        )
    return history


def _chosen(table: pd.DataFrame, quantity: str | None, layer: str | None) -> pd.DataFrame:
    if quantity is not None:
        table = table[table["quantity"] == one_of("quantity", quantity, table["quantity"].unique())]
    if layer is None:
        return table
    if "layer" not in table or table["layer"].isna().all():
        raise InputError("These values were not recorded by layer. Leave layer out.")
    name = one_of("layer", layer or "output", table["layer"].dropna().unique())
    return table[table["layer"].isna() | (table["layer"] == name)]


def _warn_of_missing(asked: pd.DataFrame, drawn: pd.DataFrame, layer: str | None) -> None:
    if "key" not in asked or asked["key"].isin(drawn["key"]).all():
        return
    runs = asked.drop_duplicates("key").drop(columns=["layer", "level"], errors="ignore")
    names = _names(runs.assign(quantity=runs["quantity"].iloc[0]))
    missing = names[~runs["key"].isin(drawn["key"])]
    warnings.warn(
        f"{len(missing)} run(s) recorded no value after step 0"
        + f" for the layer {layer!r}" * (layer is not None)
        + f", and are not drawn: {'; '.join(missing.unique())}.",
        stacklevel=3,
    )


def _names(table: pd.DataFrame) -> pd.Series:
    """Whatever differs between the lines."""
    forms = {"model": "{}", "learner": "{}", "series": "{}", "P": "P={}", "quantity": "{}"}
    forms |= {"layer": "{}", "level": "level {}"}
    if {"model", "learner", "series"} <= {*table}:
        table = table.assign(series=_series_names(table))
    columns = [name for name in forms if name in table and table[name].nunique() > 1]
    parts = [
        table[x].astype(object).map(forms[x].format, "ignore") for x in columns or ["quantity"]
    ]
    return pd.concat(parts, axis=1).apply(lambda row: ", ".join(filter(None, row.dropna())), axis=1)


def _series_names(table: pd.DataFrame) -> pd.Series:
    """The settings that tell a series from the others of its model and learner."""
    names: dict[str, str] = {}
    for _, siblings in table.drop_duplicates("series").groupby(["model", "learner"]):
        own = own_settings(siblings["settings"].fillna("")) if "settings" in table else [""]
        distinct = len(set(own)) == len(siblings)
        names |= dict(zip(siblings["series"], own if distinct else siblings["series"], strict=True))
    return table["series"].map(names)

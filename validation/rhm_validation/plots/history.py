"""What was recorded during training: any quantity against the step, and each layer's invariance."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rhm_simulations.store.spec import USABLE
from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.curves import has_steps, on_common_grid
from rhm_validation.histories import chosen_rows, kept_runs, mean_history, table_of_history
from rhm_validation.plots.axes import (
    LOSS_AXIS,
    P_AXIS,
    Where,
    is_new,
    literal,
    log_axes,
    show_heights,
)
from rhm_validation.plots.chart import LINE, chart, columns_named, draw_means
from rhm_validation.plots.runs import draw_curves, draw_floors, draw_p_stars

AXES = {
    "P": P_AXIS,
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
    "copies": "share of copies",
    "copies_by_chance": "share of copies by chance",
}
_AT_THE_END = "after training"


def plot_history(
    history: Any,
    ax: Where = None,
    *,
    quantity: str | None = None,
    layer: str | Sequence[str] | None = None,
    level: int | Sequence[int] | None = None,
    against: str = "step",
    **options: Any,
) -> Axes:
    """Recorded values against the step, from a `Run`, a result folder or rows of `load_history`.

    A line is the mean over the seeds of one series at one size, with its standard error, whether
    or not its runs converged. A run that has ended keeps its last value, so that every point
    averages the same runs. Give ``hue="seed"`` to see each run. Step 0 has no place on the
    logarithmic axis, and is left out. The test loss of token prediction is drawn over the exact
    optima.

    The options are those of `plot_learning_curves`. By default the colour shows the first of these
    that varies: a series' size, the series, the layer and the level. Unless you give axes, the
    other quantities, series, levels and tasks get panels of their own.

    Parameters
    ----------
    quantity
        Draw only this quantity.
    layer, level
        Draw only this layer or level, or those of a list, of the quantities that have them.
    against
        "step"; "inputs" for the number of inputs seen, which is an online run's learning curve; or
        "P" for the last value of each run of a sweep, drawn as `plot_learning_curves` does.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        _draw_histories(rows, against, ax)
        draw_floors(rows[rows["quantity"] == "test_loss"], ax)
        first, *others = rows["quantity"].unique()
        y_label = "recorded value" if others else AXES.get(first, literal(first))
        only_losses = rows["quantity"].isin(["loss", "test_loss"]).all()
        log_axes(ax, AXES[against], y_label, "xy" if only_losses else "x")

    against = one_of("axis", against, ("step", "inputs", "P"))
    asked, runs = table_of_history(history, "step" if against == "P" else against)
    asked = chosen_rows(asked, quantity=quantity)
    table = chosen_rows(asked, layer=layer, level=level)
    if against == "P":
        table = _last_values(table)
    table = kept_runs(asked, table[table[against] > 0], "recorded no such value after step 0")

    size = "label" if against == "P" else "P"  # what tells apart the lines of one series
    columns = ("label", "layer", "level", "quantity", "task")
    varying = [x for x in columns if table[x].nunique() > 1]
    hue = options.pop("hue", None)
    if "series_id" in table and any(options.get(x) is not None for x in ("colors", "labels")):
        hue = hue or "label"
    if not hue and table.groupby("label")[size].nunique().max() > 1:
        hue = size = _size_column(table)
    hue = hue or [*varying, "label"][0]
    if is_new(ax):
        # Layers have markers. So have series, unless the colours are taken by their sizes.
        shared = {"layer", hue, hue if hue == size else "label"} - {"quantity", "task"}
        own = [x for x in varying if x not in shared]
        options["col"] = list(dict.fromkeys(columns_named(table, options.get("col")) + own))
    within = [x for x in (size, "quantity", "layer", "level") if x != "label"]
    return chart(table, draw, ax, within, hue=hue, **{"among": runs, **options})


def plot_invariance(
    history: Any,
    ax: Where = None,
    *,
    against: str | None = None,
    layer: str | Sequence[str] | None = None,
    level: int | Sequence[int] | None = None,
    quantity: str = "sensitivity",
    **options: Any,
) -> Axes:
    """Each layer's sensitivity to synonyms against P and against the step, with a panel a level.

    The sensitivity is that of `layer_sensitivity`: 0 for an invariant layer, and about 1 for one
    that has learned nothing. Against P it is the runs' last value, as `plot_learning_curves` draws
    an error. Against the step it is that of the largest P, as `plot_history` draws it. The test
    error is drawn too if it was recorded, and a folder's P* as a line. Each series has its own
    panels, and layers whose values are equal throughout share a line. It also takes the `colors`,
    `labels` and `legend` of `plot_learning_curves`, with an entry for each layer and the error.

    Parameters
    ----------
    history
        A result folder, rows of `load_history` or a `Run`, made by any network with
        ``record=["sensitivity", "error"]``.
    against
        "P" or "step" for only those panels. By default there are both, if the sizes differ.
    layer, level
        Draw only this layer or level, or those of a list.
    quantity
        "shift_sensitivity" draws the sparse model's response to moving its tokens.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        by_size = rows["stage"].iloc[0] == _AT_THE_END
        axis = "P" if by_size else "step"
        _draw_histories(rows, axis, ax)
        if by_size:
            draw_p_stars(rows[~has_steps(rows)], ax)
        log_axes(ax, AXES[axis], AXES[quantity], "x")
        show_heights(ax, 0, 1)

    quantity = one_of("quantity", quantity, ("sensitivity", "shift_sensitivity"))
    against = against and one_of("axis", against, ("P", "step"))
    asked, _ = table_of_history(history)
    why = f'did not record {quantity} (use record=["sensitivity", "error"])'
    table = kept_runs(asked, asked[asked["quantity"] == quantity], why)
    table = _merge_equal_layers(chosen_rows(table, layer=layer, level=level))
    errors = asked[asked["quantity"] == "error"].drop(columns="level").assign(layer=AXES["error"])
    errors = errors.merge(table[["key", "level"]].drop_duplicates())  # a copy for each panel
    table = pd.concat([table, errors], ignore_index=True)
    if len(errors):
        options.setdefault("colors", {AXES["error"]: "black"})

    stages = []
    if against == "P" or (against is None and table["P"].nunique() > 1):
        stages.append(_last_values(table).assign(stage=_AT_THE_END))
    if against != "P":
        course = table[~(table["P"] < table.groupby("label")["P"].transform("max"))]
        course = kept_runs(course, course[course["step"] > 0], "recorded only step 0")
        stage = course["P"].map("during training at P={}".format, na_action="ignore")
        stages.append(course.assign(stage=stage.fillna("during training")))
    table = pd.concat(stages, ignore_index=True)
    return chart(
        table, draw, ax, ["level"], hue="layer", col=["label", "stage", "level"], **options
    )


def _last_values(table: pd.DataFrame) -> pd.DataFrame:
    """What each run recorded at its end, with the columns that `draw_curves` reads."""
    if table["P"].hasnans:
        raise InputError("A plot against P needs runs of several sizes. Give a sweep's folder.")
    ends = table[table["step"] == table.groupby("key")["step"].transform("max")]
    converged = ends["status"].isin(USABLE)
    values = ends["value"]
    return ends.assign(
        score=values[converged], stopped=values[~converged], common=on_common_grid(ends)
    )


def _merge_equal_layers(table: pd.DataFrame) -> pd.DataFrame:
    """A layer that only reshapes the one before would hide it, so the two get one name."""
    values = table.groupby("layer", sort=False)["value"].agg(lambda x: x.round(9).values.tobytes())
    names = {x.index[-1]: " = ".join(x.index) for _, x in values.groupby(values, sort=False)}
    return table.assign(layer=table["layer"].map(names)).dropna(subset="layer")


def _draw_histories(rows: pd.DataFrame, against: str, ax: Axes) -> None:
    """The mean history of each line, or against P the mean of its `_last_values`."""
    if against == "P":
        draw_curves(rows.astype({"common": bool}), "P", ax)
        return
    means = rows.groupby(LINE)[["key", against, "value", "stderr"]].apply(mean_history, against)
    draw_means(means.reset_index(), against, "value", ax, ms=2.5)


def _size_column(table: pd.DataFrame) -> str:
    """P, or a new column of P/P* if the series share those ratios, as fewer colours then do."""
    table["P/P*"] = (table["P"] / table["p_star"]).map("{:.2g}".format).astype(float)
    sizes = table.drop_duplicates(["label", "P"])
    apart = not sizes.duplicated(["label", "P/P*"]).any()
    return "P/P*" if apart and 0 < sizes["P/P*"].nunique() < sizes["P"].nunique() else "P"

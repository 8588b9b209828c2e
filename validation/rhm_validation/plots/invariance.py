"""When each layer of a network becomes invariant to each level's synonyms."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rhm_simulations.store.spec import USABLE
from rhm_simulations.tasks.registry import task_named
from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.curves import with_grids
from rhm_validation.histories import (
    History,
    Layers,
    Levels,
    chosen_rows,
    mean_lines,
    table_of_history,
    warn_of_missing,
    with_firsts,
)
from rhm_validation.plots.facets import Facets, Where, line_names
from rhm_validation.plots.history import AXES
from rhm_validation.plots.legends import LegendChoice, note
from rhm_validation.plots.looks import BySeries, Look, either_spelling
from rhm_validation.plots.runs import draw_p_stars
from rhm_validation.plots.style import GREY, P_AXIS, log_axes, points, thin_line

_ERROR: dict[str, Any] = {"color": "#D55E00", "marker": "x", "ls": "--"}


@either_spelling
def plot_invariance(
    history: History,
    ax: Where = None,
    *,
    against: str | None = None,
    layer: Layers = None,
    level: Levels = None,
    quantity: str = "sensitivity",
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """Each layer's sensitivity to synonyms against P and against the step, with a panel a level.

    The sensitivity is that of `layer_sensitivity`: 0 for an invariant layer, and about 1 for one
    that has learned nothing. Against P it is the mean over the converged runs at their end, with
    its standard error. Against the step it is that of the largest P, as `plot_history` draws it.
    The test error is drawn too if it was recorded, and a folder's P* as a line. Each series has
    its own panels, and layers whose values are equal throughout share a line. The other options
    are those of `plot_learning_curves`, with a colour and a label for each layer.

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
    quantity = one_of("quantity", quantity, ("sensitivity", "shift_sensitivity"))
    asked = table_of_history(history)
    if not (asked["quantity"] == quantity).any():
        raise InputError(
            f'These runs did not record {quantity}. Make them with record=["sensitivity", '
            '"error"], as an option of sim.Learner or of sim.train.'
        )
    table = chosen_rows(asked[asked["quantity"].isin([quantity, "error"])], layer, level)
    table = table[table["key"].isin(table["key"][table["quantity"] == quantity])]
    warn_of_missing(asked, table, f"did not record this {quantity}")
    sized = {"P", "seed", "status"} <= {*table}
    if against is None:
        kinds = ["P"] * (sized and table["P"].nunique() > 1) + ["step"]
    elif (kinds := [one_of("axis", against, ("P", "step"))]) == ["P"] and not sized:
        raise InputError("A plot against P needs runs of several sizes. Give a sweep's folder.")
    table = _merge_equal_layers(table)
    lines = pd.concat([(_by_size if x == "P" else _by_step)(table) for x in kinds])
    errors, lines = (lines[(lines["quantity"] == "error") == x] for x in (True, False))
    lines = lines.sort_values("layer", key=lambda x: x.map(_depths(table)), kind="stable")
    facets = Facets(lines, ax, "layer", ["label", "against", "level"], colours, labels)
    for rows, panel in facets:
        first = rows.iloc[0]
        for name, line in rows.groupby("name", sort=False):
            _line(panel, line, **facets.looks[name].style, ls=":")
        error = errors[
            (errors["label"] == first["label"]) & (errors["against"] == first["against"])
        ]
        if len(error):
            _line(panel, error, **_ERROR)
            note(panel, AXES["error"], lw=thin_line(), **_ERROR)
        known = first["against"] == "P" and "p_star" in rows
        if known and not task_named(first["task"]).score.has_steps:
            draw_p_stars(panel, rows[:1], {first["name"]: Look(GREY, "", "")})
        log_axes(panel, AXES.get(first["against"], P_AXIS), AXES[quantity], log_y=False)
        panel.set_ylim(-0.03, max(1.05, panel.get_ylim()[1]))
    return facets.finish(legend)


def _line(ax: Axes, line: pd.DataFrame, *, ls: str, color: Any, marker: str) -> None:
    points(ax, line["x"], line["value"], line["stderr"], 0, color=color, marker=marker)
    joined = line[line["common"]]
    ax.plot(joined["x"], joined["value"].where(joined["whole"]), ls=ls, lw=thin_line(), color=color)


def _depths(table: pd.DataFrame) -> dict[str, int]:
    return {name: k for k, name in enumerate(table["layer"].dropna().unique())}


def _merge_equal_layers(table: pd.DataFrame) -> pd.DataFrame:
    """A layer that only reshapes the one before would hide it, so the two get one name."""
    values = table.groupby("layer", sort=False)["value"].agg(lambda x: x.round(9).values.tobytes())
    names = {x.index[-1]: " = ".join(x.index) for _, x in values.groupby(values, sort=False)}
    kept = table[table["layer"].isna() | table["layer"].isin(names)]
    return kept.assign(layer=kept["layer"].map(names))


def _by_step(table: pd.DataFrame) -> pd.DataFrame:
    if "P" in table:
        table = table[table["P"] == table.groupby("label")["P"].transform("max")]
    if (table := table[table["step"] > 0]).empty:
        raise InputError("Nothing was recorded after step 0, so there is nothing to draw.")
    lines = mean_lines(table.assign(name=line_names(table, ["layer", "level", "P"])), "step")
    return lines.assign(against="step", common=True, whole=True)


def _by_size(table: pd.DataFrame) -> pd.DataFrame:
    """As in a learning curve, points are joined only where they average the same grammars."""
    ends = table[table["step"] == table.groupby("key")["step"].transform("max")]
    names = line_names(ends, ["layer", "level"]) + ", after training"
    ends, usable = with_grids(ends.assign(name=names)), ends["status"].isin(USABLE)
    if not usable.any():
        raise InputError('None of these runs converged. Draw them with against="step".')
    warn_of_missing(ends, ends[usable], "did not converge")
    groups = ends.assign(value=ends["value"].where(usable)).groupby(
        ["name", "common", "P"], sort=False
    )["value"]
    means = groups.agg(value="mean", stderr="sem").assign(whole=groups.count() == groups.size())
    lines = means.reset_index().rename(columns={"P": "x"}).sort_values("x", kind="stable")
    return with_firsts(lines, ends).assign(against="P")

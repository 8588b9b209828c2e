"""The figures that `rhm plot` draws of a result folder, each with the name of its file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rhm_simulations.learners.options import QUANTITIES
from rhm_simulations.store.spec import USABLE
from rhm_simulations.tasks.registry import CLASS, task_named
from rhm_theory.support.inputs import InputError
from rhm_validation.curves import labelled_runs, threshold_table
from rhm_validation.histories import table_of_history
from rhm_validation.plots.history import plot_history
from rhm_validation.plots.invariance import plot_invariance
from rhm_validation.plots.looks import BySeries, by_name
from rhm_validation.plots.losses import plot_losses
from rhm_validation.plots.runs import plot_collapse, plot_learning_curves, plot_thresholds
from rhm_validation.predictions import chosen_prediction

Figures = Iterator[tuple[str, Callable[..., Axes]]]
_INVARIANCES = {"sensitivity": "invariance", "shift_sensitivity": "shift_invariance"}


def run_figures(
    runs: pd.DataFrame,
    level: float,
    share: float,
    against: str | None,
    colours: BySeries,
    labels: BySeries,
    layout: Mapping[str, Any],
) -> Figures:
    """For each task. A figure that would hold no series is not drawn."""
    overall, given = _names(runs), {"colours": colours, "labels": labels}
    if against and all(task_named(x).score.has_steps for x in runs["task"]):
        raise InputError("--against is for classification, which no run has. Leave it out.")
    for task, rows in runs.groupby("task"):
        found, here = threshold_table(rows), _names(rows)
        placed = set(found["series"][np.isfinite(found["p_star"])])
        steps, every = task_named(task).score.has_steps, set(here.values())
        chosen: dict[str, Any] = {"against": against} if against and not steps else {}
        prefix = "" if task_named(task) is CLASS else f"{task}_"
        figures: dict[str, tuple[Callable[..., Axes], set[str]]] = {
            f"{prefix or 'learning_'}curves": (plot_learning_curves, every),
            f"{prefix}collapse": (
                partial(plot_collapse, **chosen),
                set() if steps else _placed(rows, against, placed, every),
            ),
            f"{prefix}thresholds": (
                partial(plot_thresholds, level=level, share=share, **chosen),
                _placed(rows, chosen.get("against", "p_star"), placed, every),
            ),
        }
        for name, (draw, shown) in figures.items():
            options: dict[str, Any] = {**layout, **given}
            for kind in (x for x in given if given[x] and not any(layout.values())):
                values = by_name(kind, given[kind], list(overall.values()))
                options[kind] = {x: values[overall[k]] for k, x in here.items() if x in shown}
            if shown:
                yield name, partial(draw, rows, **options)


def history_figures(
    folder: Path, runs: pd.DataFrame, levels: Sequence[int] | None, layout: Mapping[str, Any]
) -> Figures:
    """Of the layers, a history shows the output, or all those of a run that did not record it."""
    causal = runs["task"].map(lambda name: task_named(name).per_position)
    if (causal & runs["status"].isin(USABLE) & runs["source"].isna()).any():
        yield "losses_by_position", partial(plot_losses, folder, **layout)
    recorded = any(folder.glob("histories/*/[!.]*.json"))
    history = table_of_history(folder) if recorded else pd.DataFrame(columns=["quantity", "level"])
    if levels and history["level"].isna().all():
        raise InputError("Nothing here was recorded by level. Leave --history-level out.")
    online = runs["key"][runs["online"].eq(True)] if "online" in runs else []
    for quantity in (x for x in (*QUANTITIES, "shift_sensitivity") if x in {*history["quantity"]}):
        rows = history[history["quantity"] == quantity]
        level = levels if rows["level"].notna().any() else None
        if quantity in _INVARIANCES:
            own = history[history["key"].isin(rows["key"])]
            kind = None if rows["status"].isin(USABLE).any() else "step"
            draw = partial(plot_invariance, own, quantity=quantity, level=level, against=kind)
            yield _INVARIANCES[quantity], draw
        is_output = rows["layer"] == "output"
        rows = rows[is_output | ~rows["key"].isin(rows["key"][is_output])]
        against = "inputs" if rows["key"].isin(online).all() else "step"
        draw = partial(plot_history, rows, level=level, against=against, **layout)
        yield f"history_{quantity}", draw


def _names(runs: pd.DataFrame) -> dict[str, str]:
    """A series' name depends on which others are beside it, and its identifier does not."""
    return dict(labelled_runs(runs)[["series", "name"]].to_numpy())


def _placed(runs: pd.DataFrame, against: str | None, finite: set[str], every: set[str]) -> set[str]:
    """The series that have a place on the axis of a prediction."""
    return finite if chosen_prediction(runs, against) in ("p_star", "p_star_pooled") else every

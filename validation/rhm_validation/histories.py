"""What was recorded in many runs, as lines that average only over seeds."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from rhm_simulations.runs.saved import load_history
from rhm_simulations.runs.training import Run
from rhm_simulations.store.tables import load_runs
from rhm_theory.support.inputs import InputError, one_of
from rhm_theory.support.storage import PathLike
from rhm_validation.curves import labelled_runs

History = pd.DataFrame | Run | PathLike
Layers = str | Sequence[str] | None
Levels = int | Sequence[int] | None


def table_of_history(history: object, against: str = "step") -> pd.DataFrame:
    """A history that has a `key`, a `label`, a `layer` and a `level` in every row."""
    if isinstance(history, Run):
        floors = {f"floor_{k}": loss for k, loss in enumerate(history.level_losses or ())}
        history = history.history.assign(**floors)
    elif isinstance(history, str | os.PathLike):
        history = with_run_columns(load_history(history), history)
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
    absent = {"key": "", "layer": None, "level": None, "stderr": float("nan")}
    table = history.assign(**{name: x for name, x in absent.items() if name not in history})
    table = table.assign(label=series_labels(table), level=table["level"].astype("Int64"))
    padded = {x: re.sub(r"\d+", lambda n: n[0].zfill(20), x) for x in table["label"].unique()}
    return table.sort_values("label", key=lambda x: x.map(padded), kind="stable", ignore_index=True)


def with_run_columns(table: pd.DataFrame, folder: PathLike) -> pd.DataFrame:
    """Add what `load_runs` knows of each row's run, with labels for just these series."""
    runs = load_runs(folder)
    runs = labelled_runs(runs[runs["key"].isin(table["key"])])
    runs, table = runs.assign(label=runs["name"]), table.drop(columns="label")
    return table.merge(runs[["key", *runs.columns.difference([*table, "name"])]], on="key")


def series_labels(table: pd.DataFrame) -> Any:
    """Tables that were joined from several folders may give two series one label."""
    if "series" not in table:
        return table.get("label", "")
    if "label" not in table:
        return table["series"]
    repeated = table.groupby("label")["series"].transform("nunique") > 1
    return table["label"].mask(repeated, table["label"] + ", " + table["series"])


def chosen_rows(table: pd.DataFrame, layer: Layers, level: Levels) -> pd.DataFrame:
    """Quantities that have no layers, or no levels, are kept."""
    for column, asked in (("layer", layer), ("level", level)):
        if asked is None:
            continue
        if table[column].isna().all():
            raise InputError(f"These values were not recorded by {column}. Leave {column} out.")
        known = {str(x): x for x in table[column].dropna().unique()}
        several = isinstance(asked, Iterable) and not isinstance(asked, str)
        names = [str(x) or "output" for x in (asked if several else [asked])]  # type: ignore[union-attr]
        wanted = [known[x if x in known else one_of(column, x, known)] for x in names]
        table = table[table[column].isna() | table[column].isin(wanted)]
    return table


def warn_of_missing(asked: pd.DataFrame, drawn: pd.DataFrame, why: str) -> None:
    missing = asked[~asked["key"].isin(drawn["key"])].drop_duplicates("key")
    if len(missing):
        names = "; ".join(missing["label"].unique())
        warnings.warn(f"{len(missing)} run(s) {why}, and are not drawn: {names}.", stacklevel=4)


def mean_lines(table: pd.DataFrame, against: str) -> pd.DataFrame:
    """For each `name`, the mean of its runs at each step, with the columns of its first row.

    A run that has ended keeps its last value, as its network does, so that every point averages
    the same runs. A step counts if every run that is still going was recorded at it.
    """
    lines: list[tuple[Any, ...]] = []
    x, value, stderr = (table[k].to_numpy(float) for k in (against, "value", "stderr"))
    keys = pd.factorize(table["key"])[0]
    for name, at in table.groupby("name", sort=False).indices.items():
        (steps, row), (runs, run) = (np.unique(k[at], return_inverse=True) for k in (x, keys))
        source = np.full((len(steps), len(runs)), -1)
        source[row, run] = at
        last = len(steps) - 1 - np.argmax(source[::-1] >= 0, axis=0)
        source = np.take_along_axis(source, np.minimum.outer(np.arange(len(steps)), last), 0)
        whole = (source >= 0).all(axis=1)
        values, count = value[source[whole]], len(runs)
        spread = values.std(axis=1, ddof=1) / count**0.5 if count > 1 else stderr[source[whole, 0]]
        lines += zip(repeat(name), steps[whole], values.mean(axis=1), spread)
    return with_firsts(pd.DataFrame(lines, columns=["name", "x", "value", "stderr"]), table)


def with_firsts(lines: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    firsts = table.drop(columns=["value", "stderr"]).drop_duplicates("name")
    return lines.merge(firsts[["name", *firsts.columns.difference(lines.columns)]], on="name")

"""A table of runs as series: the runs that differ only in their size and their seeds."""

from dataclasses import dataclass
from functools import cached_property
from json import loads
from typing import Any

import pandas as pd

from rhm_simulations.learners.settings import OPTIONS
from rhm_simulations.store.tables import setting_columns
from rhm_theory.family import sizes_from
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError, scalar

COLUMNS = (
    *("series", "model_json", "origin", "learner", "settings", "task", "P", "seed", "status"),
    *("grammar", "source", "revision", "test_size_used", "may_overlap", "libraries"),
)


@dataclass(frozen=True, eq=False)
class Series:
    runs: pd.DataFrame

    def __getitem__(self, column: str) -> Any:
        """A value that all its runs share."""
        return scalar(self.runs[column].iloc[0])

    @cached_property
    def model(self) -> Sizes:
        return sizes_from(loads(self["model_json"]))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that are stored with its runs, and so none of a user's own columns."""
        names = {str(x).removeprefix("setting_"): x for x in setting_columns(self.runs)}
        for name in (x for x in OPTIONS if x not in names and f" {x}=" in f" {self['settings']}"):
            raise InputError(f"The table has no column {name}. Keep every column of load_runs.")
        return {
            name: self[column]
            for name, column in names.items()
            if f" {name}=" in f" {self['settings']}" and pd.notna(self[column])
        }

    @property
    def imported(self) -> bool:
        return bool(self.runs["source"].notna().any())


def series_of(runs: pd.DataFrame) -> list[Series]:
    ordered = runs.sort_values(["task", "learner"], kind="stable")
    return [Series(rows) for _, rows in ordered.groupby("series", sort=False)]

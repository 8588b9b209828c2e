"""The predicted sizes against which runs are drawn, and the runs that each of them covers."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

import rhm_theory as rhm
from rhm_simulations.learners.settings import Learner
from rhm_simulations.store.labels import model_in
from rhm_simulations.tasks.registry import task_named
from rhm_theory.support.inputs import InputError, one_of

Row = Mapping[str, Any]
FORECAST_LEVEL = 0.1
_FREE_SETTINGS = ("test_size", "max_steps", "device", "engine")


class Prediction(NamedTuple):
    """`symbol` is for figures, and `words` is a template for a methods paragraph."""

    symbol: str
    words: str
    size: Callable[[Row], float]


def _exact(row: Row) -> float:
    return float(row["p_star"])


def _law(row: Row) -> float:
    if pd.isna(row["p_star_asymptotic"]):
        raise InputError("The law n_c m^L is for the dense RHM.")
    return float(row["p_star_asymptotic"])


def _pooled(row: Row) -> float:
    """It is proportional to P* + 1, and a given or uncorrelated grammar has a P* of its own."""
    model = model_in(row)
    pooled, mean = rhm.p_star_pooled(model), rhm.p_star(model)
    return pooled if row["p_star"] == mean else float(pooled * (row["p_star"] + 1) / (mean + 1))


def _forecast(row: Row) -> float:
    model = model_in(row)
    found = rhm.forecast(model)
    if row["origin"] != "random" or row["learner"] != "cnn":
        raise InputError("The forecast is for our own runs of the default CNN on random grammars.")
    usual = {"label_noise": 0, "weight_decay": 0, "online": False, "output_scale": None}
    for name, value in (usual | Learner().resolved(model).options()).items():
        if name not in _FREE_SETTINGS and pd.notna(row.get(name)) and row[name] != value:
            raise InputError(f"The forecast is for the default CNN, which has {name}={value}.")
    if found.extrapolated:
        warnings.warn(
            f"The forecast for {row['name']} is extrapolated in {', '.join(found.outside)}.",
            stacklevel=2,
        )
    return found.threshold


PREDICTIONS = {
    "p_star": Prediction("$P^*$", "", _exact),
    "p_star_asymptotic": Prediction(r"$n_c\,m^L$", "the law $n_c m^L$", _law),
    "p_star_pooled": Prediction(
        r"$P_\mathrm{pooled}$",
        "$P_pooled$, where synonyms approximately separate over all classes and positions",
        _pooled,
    ),
    "forecast": Prediction(
        "forecast",
        "the software's calibrated forecast",
        _forecast,
    ),
}


def chosen_prediction(runs: pd.DataFrame, against: str | None) -> str:
    """By default the law n_c m^L if it covers every run, and otherwise P*."""
    if against is not None:
        return one_of("prediction", against, PREDICTIONS)
    return "p_star_asymptotic" if runs["p_star_asymptotic"].notna().all() else "p_star"


def predicted_sizes(runs: pd.DataFrame, against: str) -> dict[str, float]:
    """For each `name` of `labelled_runs`. A series that it does not cover is refused."""
    sizes = {}
    for row in runs.drop_duplicates("name").to_dict("records"):
        if task_named(row["task"]).score.has_steps:
            raise InputError(
                f"These runs predict tokens, and {against} is a prediction for classification. "
                "Leave against out. Draw them with plot_learning_curves or plot_thresholds."
            )
        try:
            sizes[row["name"]] = PREDICTIONS[against].size(row)
        except InputError as error:
            raise InputError(
                f"The prediction {against} does not cover the series {row['name']}. {error} "
                'Leave those runs out, or choose "p_star".'
            ) from None
    return sizes

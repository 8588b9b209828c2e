"""Stored runs as a tidy table, and tables as CSV."""

import json
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import pandas as pd

from rhm_simulations.store.folder import Store
from rhm_simulations.store.jobs import Record, StoredRun
from rhm_simulations.store.labels import series_names
from rhm_simulations.store.spec import BY_LEVEL, RunSpec, digest
from rhm_theory.exact import formulas
from rhm_theory.exact.predictions import p_star, p_star_asymptotic
from rhm_theory.grammars.sources import Source
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError
from rhm_theory.support.storage import PathLike, atomic_write, writable_file

_MEASURES = [
    *("test_error", "relative_error", "last_test_error", "last_relative_error"),
    *("train_error", "train_loss"),
]
_LOSSES = ["test_loss", "test_loss_stderr", "last_test_loss", "best_loss"]
GENERAL = ["best_loss_stderr", "best_error", "best_error_stderr", "grammar_noise"]
COLUMNS = [
    *("model", "v", "m", "s", "L", "n_classes", "p_star", "p_star_asymptotic", "origin"),
    *("learner", "settings", "width", "P", "seed", "status", *_MEASURES),
    *("steps", "may_overlap", "cause", "grammar", "grammar_signal", "grammar_p_star"),
    *("source", "key", "seconds", "data_seed", "network_seed", "series", "revision"),
    *("model_json", "task", "test_size_used", *_LOSSES, "libraries", *GENERAL),
    *("sparsity", "placement", "family", "series_id", "label"),
]
"""The columns that every table has. Each setting follows as a column of its own."""

_TYPES = {
    **dict.fromkeys([*_MEASURES, *_LOSSES, *GENERAL, "grammar_signal", "seconds"], float),
    **dict.fromkeys(["steps", "width", "test_size_used"], "Int64"),
}
SPARSITY = ("s0", "s_0", "sparsity")
_SEEDS = ("seed", "data_seed", "network_seed")
_ORDER = ["model", "origin", "learner", "settings", "P", "seed", "key"]
_STORED_AS_DENSE = (
    "Runs of the sparse model, such as that of {source}, were imported as dense by an earlier "
    "release. The dense theory does not hold for them, so they have no P*. Import their files "
    "again, with --placement."
)


def load_runs(folder: PathLike) -> pd.DataFrame:
    """A row for each training run in a result folder, imported ones too.

    `test_error` and `relative_error` are NaN for a run that is known not to have converged.
    Runs with the same `series_id` differ only in their size and their seeds. Merge tables on it.
    `series` repeats it here, and `label` names the series among the others of this table. The page
    on file formats describes every column.
    """
    return _table(Store(folder).stored_runs())


def run_table(records: Iterable[Record]) -> pd.DataFrame:
    return _table(map(StoredRun.of, records))


def _table(stored: Iterable[StoredRun]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    numbers: dict[Any, int] = {}
    shared: list[dict[str, Any]] = []  # each series' columns are worked out once
    for spec, result, record in stored:
        series = (spec.model, record["revision"], result.code, repr(spec.series()))
        if (number := numbers.setdefault(series, len(numbers))) == len(shared):
            shared.append(_series_columns(spec, record["revision"], result.code))
            if record["kind"] == "imported" and spec.model.standard and sparsity_in(spec.settings):
                shared[-1] |= {"p_star": math.nan, "p_star_asymptotic": math.nan}
                warnings.warn(_STORED_AS_DENSE.format(source=result.source), stacklevel=3)
        rows.append({**result.columns(), **_run_columns(spec, record), "number": number})
    if not rows:
        return pd.DataFrame(columns=COLUMNS).astype({**_TYPES, **dict.fromkeys(_SEEDS, "Int64")})
    own, common = pd.DataFrame(rows), pd.DataFrame(shared)
    # A float cannot hold every seed, so they never pass through one.
    own = own.assign(**{name: pd.array([x[name] for x in rows], "Int64") for name in _SEEDS})
    floors = [name for name in own if name.startswith(BY_LEVEL)]
    table = own.rename(columns={"test_size": "test_size_used"}).drop(columns="code")
    table = pd.concat([table, common.iloc[own["number"]].reset_index(drop=True)], axis=1)
    best = table["best_error"].astype(float).fillna(0)
    last = table["last_test_error"].astype(float)
    table["last_relative_error"] = (last - best) / (table["chance"] - best)
    signal = table["grammar_signal"].astype(float)
    table["grammar_p_star"] = (table["grammar_noise"].astype(float) / signal).fillna(
        formulas.p_star(signal, table["n_classes"])
    )
    table["p_star"] = table["p_star"].fillna(
        table["grammar_p_star"].where(table["origin"] == "given")
    )
    settings = sorted(common.columns.difference([*COLUMNS, "chance"]))
    table = table.assign(series_id=table["series"], label="")[[*COLUMNS, *floors, *settings]]
    table = table.assign(**table[[*_TYPES]].astype(_TYPES)).sort_values(_ORDER, ignore_index=True)
    firsts = table.drop_duplicates("series")
    labels = dict(zip(firsts["series"], series_names(firsts, setting_columns(table)), strict=True))
    return table.assign(label=table["series"].map(labels))


def sparsity_in(options: Mapping[str, Any]) -> dict[str, int]:
    """Those of another program's options that give a number of empty places for each child."""
    found = {name: x for name in SPARSITY if isinstance(x := options.get(name), int | float)}
    return {name: int(x) for name, x in found.items() if x >= 1 and x % 1 == 0}


def overview(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each series, with its sizes and how its runs ended."""
    sizes = runs.groupby("label", sort=False)["P"].agg(runs="size", least_P="min", most_P="max")
    return sizes.join(pd.crosstab(runs["label"], runs["status"])).reset_index()


def setting_columns(runs: pd.DataFrame) -> list[str]:
    """The columns of `runs` that may tell one series of a learner from another."""
    added = [x for x in runs if x not in COLUMNS and not str(x).startswith(BY_LEVEL)]
    return [x for x in ("task", "width", *added, "revision") if x in runs]


def _run_columns(spec: RunSpec, record: Record) -> dict[str, Any]:
    return {
        "P": spec.P,
        "seed": spec.seed,
        "data_seed": spec.data_seed,
        "network_seed": spec.network_seed,
        "grammar": spec.grammar,
        "key": record["key"],
        "seconds": record.get("seconds"),
        "libraries": _versions(record),
    }


def _versions(record: Record) -> str | None:
    """Those that made the run. An import's record has only those that read it."""
    if record["kind"] == "imported" or not isinstance(known := record.get("libraries"), dict):
        return None
    return ", ".join([f"{name} {version}" for name, version in known.items()])


def _series_columns(spec: RunSpec, revision: int, code: str | None) -> dict[str, Any]:
    settings = {**spec.others, **spec.settings, **({"code": code} if code else {})}
    taken = {*COLUMNS, "chance", "number", "level_losses", "step_p_stars", "by_position"} - {
        "width",
        "task",
    }
    return {
        **{
            f"setting_{name}" if name in taken or name.startswith(BY_LEVEL) else name: (
                json.dumps(value) if isinstance(value, list | dict) else value
            )
            for name, value in {"width": None, **settings}.items()
        },
        **_model_columns(spec.model),
        "origin": spec.origin,
        "learner": spec.learner,
        "task": spec.task.name,
        "settings": " ".join(f"{name}={value}" for name, value in sorted(settings.items())),
        "may_overlap": bool(spec.settings.get("replace") or spec.may_overlap),
        "series": "s" + digest([spec.model.to_dict(), spec.series(), revision, code], 12),
        "revision": revision,
        "chance": spec.task.chance(spec.model),
    }


@lru_cache(maxsize=4096)
def _model_columns(model: Sizes) -> dict[str, Any]:
    described = model.to_dict()
    return {
        "model": str(model),
        "model_json": json.dumps(described),
        **model.columns(),
        **{name: described.get(name) for name in ("placement", "family")},
        "sparsity": described.get("sparsity", 0),
        "p_star": where_defined(p_star, model),
        "p_star_asymptotic": where_defined(p_star_asymptotic, model),
    }


def where_defined(prediction: Callable[[Source], float], source: Source) -> float:
    """NaN in place of a refusal, for a column that not every kind of grammar has."""
    try:
        return float(prediction(source))
    except InputError:
        return math.nan


def write_csv(table: pd.DataFrame, path: PathLike, *, digits: int | None = None) -> None:
    """Write `table` atomically. Text that a spreadsheet would run gets a leading apostrophe."""
    with atomic_write(writable_file(path)) as stream:
        stream.write(csv_text(table, digits=digits).encode())


def csv_text(table: pd.DataFrame, *, digits: int | None = None) -> str:
    safe = table.copy()
    for column in table.columns[[not pd.api.types.is_numeric_dtype(x) for x in table.dtypes]]:
        safe[column] = table[column].astype(object).map(_inert)
    style = None if digits is None else f"%.{digits}g"
    header = [_inert(name) for name in safe.columns]  # an import's settings name columns
    return str(safe.to_csv(index=False, header=header, lineterminator="\n", float_format=style))


def _inert(cell: Any) -> Any:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell

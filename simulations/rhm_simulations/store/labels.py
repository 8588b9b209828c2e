"""Short names for the series of a table of runs."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

import pandas as pd

from rhm_simulations.tasks.registry import CLASS, task_named
from rhm_theory.family import sizes_from
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source
from rhm_theory.sizes import Layers, Sizes

_OURS = ("random", "uncorrelated", "given")
_MOST_SETTINGS_NAMED = 4
_LAST_RESORTS = ("network_built", "arguments_python")
"""Settings that follow from others, and are named only if nothing else tells series apart."""
_USUAL = {"task": CLASS.name, "online": False, "protocol": "quick", "label_noise": 0}
_USUAL |= {"output_scale": None, "weight_decay": 0, "kernel": "cnn"}
"""Settings that change what a curve means. An unusual one is named, unless all series share it."""


def label(source: Source) -> str:
    """The model's sizes, less those that have their default value."""
    model = source.model if isinstance(source, AnyGrammar) else source
    if isinstance(model, Layers):
        return str(model).replace("n_classes", "n_c")
    sizes = model.to_dict()
    usual = {"s": 2, "n_classes": sizes["v"]}
    shown = {"n_c" if k == "n_classes" else k: x for k, x in sizes.items() if x != usual.get(k)}
    text = ", ".join(f"{name}={size}" for name, size in shown.items())
    return text.replace("'", "").removeprefix("family=")


def model_in(row: Mapping[str, Any]) -> Sizes:
    return sizes_from(json.loads(row["model_json"]))


def series_names(firsts: pd.DataFrame, settings: Iterable[str]) -> list[str]:
    """For the first row of each series: its model, and whatever tells it from the others."""
    settings = sorted(settings, key=_LAST_RESORTS.__contains__)
    rows, names = firsts.to_dict("records"), [""] * len(firsts)
    several = firsts["learner"].nunique() > 1
    mixed = firsts["origin"].isin(_OURS).nunique() > 1

    def stem(k: int) -> str:
        row = rows[k]
        parts = [label(model_in(row)) if isinstance(row.get("model_json"), str) else row["model"]]
        if row["learner"] == "network":
            parts.append(str(row.get("network")).removeprefix("__main__:"))
        elif several:
            parts.append(row["learner"])
        if row["origin"] == "given":
            parts.append(f"grammar {str(row['grammar'])[:8]}")
        elif row["origin"] != "random" and (row["origin"] != "table" or mixed):
            parts.append("imported" if row["origin"] == "table" else row["origin"])
        return ", ".join(dict.fromkeys(map(str, parts)))

    unusual = list(map(_unusual, rows))
    shared = set.intersection(*map(set, unusual))
    stems = [stem(k) for k in range(len(rows))]
    for text, group in groupby(sorted(range(len(rows)), key=stems.__getitem__), stems.__getitem__):
        members = list(group)
        for k, extra in zip(
            members, _differences([rows[k] for k in members], settings), strict=True
        ):
            overlap = rows[k]["may_overlap"] and not task_named(rows[k]["task"]).score.has_steps
            extra += [x for x in unusual[k] if x not in shared and x not in extra]
            names[k] = ", ".join([text, *extra]) + " (test may overlap training)" * bool(overlap)
    repeats, seen = Counter(names), Counter[str]()
    for k, name in enumerate(names):
        seen[name] += 1
        names[k] += f" [{seen[name]}]" if repeats[name] > 1 else ""
    return names


def _unusual(row: Mapping[str, Any]) -> list[str]:
    if row["origin"] not in _OURS:
        return []
    known = {name: row[name] for name in _USUAL if not pd.isna(row.get(name))}
    return [setting_text(name, value) for name, value in known.items() if value != _USUAL[name]]


def _differences(siblings: list[dict[str, Any]], settings: list[str]) -> list[list[str]]:
    """The settings that differ. Once a few are named, only those that tell more series apart."""
    parts: list[list[str]] = [[] for _ in siblings]
    named = 0
    for name in settings if len(siblings) > 1 else ():
        texts = [setting_text(name, row[name]) for row in siblings]
        longer = [[*own, text] if text else own for own, text in zip(parts, texts, strict=True)]
        helps = len(set(map(tuple, longer))) > len(set(map(tuple, parts)))
        room = named < _MOST_SETTINGS_NAMED and name not in _LAST_RESORTS
        if len(set(texts)) > 1 and (helps or room):
            parts, named = longer, named + 1
    return parts if named or len(siblings) == 1 else [[str(row["settings"])] for row in siblings]


def setting_text(name: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    shown = f"{value:.10g}" if isinstance(value, float) else value
    return f"{name.removeprefix('arguments.').removeprefix('setting_')}={shown}"

"""Synonyms share their class statistics, and a training set shows it only above P*.

f(α | μ) of one small grammar's first patch is computed exactly, and counted from one training
set on each side of P*. The score is the variance between synonyms over that between all patches.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_theory.inputs import Array
from rhm_validation.experiments import measured
from rhm_validation.verdicts import Verdict, between

MODEL = rhm.Model(v=4, m=3, L=3)


def measure(
    runner: sim.Runner,
    *,
    model: rhm.Model = MODEL,
    ratios: Sequence[float] = (0.25, 20),
    seed: int = 0,
) -> pd.DataFrame:
    grammar = rhm.Grammar.random(model, seed)
    p_star = rhm.p_star(grammar, position=0)
    calls = [{"grammar": grammar, "P": round(x * p_star), "seed": seed} for x in ratios]
    tables = {math.inf: rhm.class_given(grammar)}
    for ratio, found in zip(ratios, measured(runner, counts, calls, "Counts"), strict=True):
        N = np.array(found["counts"], float)
        tables[ratio] = N / np.where(N.any(axis=1), N.sum(axis=1), np.nan)[:, None]
    m, patches = model.levels[-1].m, grammar.patches()
    rows: list[dict[str, Any]] = [
        {
            "row": "f",
            "ratio": ratio,
            "index": k,
            "parent": k // m,
            "symbols": _text(patches[k]),
            "label": a,
            "f": f,
        }
        for ratio, table in tables.items()
        for (k, a), f in np.ndenumerate(table)
    ]
    rows += [
        {"row": "rule", "level": model.L - k, "parent": parent, "symbols": _text(rule)}
        for k, table in enumerate(grammar.rules)
        for parent, rules in enumerate(table)
        for rule in rules
    ]
    one = sim.sample(grammar, 1, seed, hidden=True)
    strings = [*(one.symbols(level)[0] for level in range(model.L)), one.labels]
    rows += [{"row": "derivation", "level": k, "symbols": _text(x)} for k, x in enumerate(strings)]
    return pd.DataFrame(rows)


def counts(grammar: rhm.Grammar, P: int, seed: int) -> dict[str, Any]:
    return {"counts": sim.sample_counts(grammar, P, seed, route="inputs").tolist()}


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for ratio, rows in data[data["row"] == "f"].groupby("ratio"):
        score = (
            rows.groupby(["label", "parent"])["f"].var().mean()
            / rows.groupby("label")["f"].var().mean()
        )
        if math.isinf(ratio):
            yield between("score of the exact f", score, high=1e-12, prediction=0)
        else:
            low, high = (0.5, math.inf) if ratio < 1 else (0, 0.5)
            yield between(
                f"score at P = {ratio:g} P*", score, low, high, prediction=1 / (1 + ratio)
            )


def _text(symbols: Array) -> str:
    return " ".join(map(str, symbols))

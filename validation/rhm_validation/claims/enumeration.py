"""The exact correlations, against a list of every input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_theory.feasibility import p_max_capped
from rhm_theory.grammars.sources import Source, model_of
from rhm_theory.support.inputs import Array
from rhm_theory.units import Unit
from rhm_validation.claim import Claim
from rhm_validation.experiments import label
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, legend, log_axes, points
from rhm_validation.verdicts import Verdict, between, skipped, within_error

MODELS = (
    rhm.Model(v=3, m=2, L=3),
    rhm.Model(v=4, m=3, L=2, n_classes=2),
    rhm.Model(v=3, m=4, s=3, L=2),
    rhm.Model(v=[3, 4], m=[2, 3], s=[3, 2], zipf=1),
)
_MAX_TOKENS = 400_000


@dataclass(frozen=True)
class Settings:
    models: Sequence[Source] = MODELS
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for source in settings.models:
        whole = (
            source
            if isinstance(source, rhm.Grammar)
            else rhm.Grammar.random(model_of(source), settings.seed)
        )
        if (grammar := _top_that_fits(whole)) is None:
            rows.append({"model": label(source), "unit": "any"})
            continue
        name = label(source) + ("" if grammar is whole else f" (top {grammar.model.L} levels)")
        tokens, labels, weights = _every_input(grammar)
        units: dict[Unit, Array] = {
            "token": np.arange(grammar.model.levels[-1].v)[:, None],
            "patch": grammar.patches(),
        }
        for unit, valid in units.items():
            for position, seen in enumerate(np.hsplit(tokens, tokens.shape[1] // valid.shape[1])):
                counted = _correlation(valid, seen, labels, weights)
                exact = rhm.correlation(grammar, unit=unit, position=position, exact=True)
                rows.append(
                    {
                        "model": name,
                        "unit": unit,
                        "position": position,
                        "predicted": float(rhm.signal(grammar, unit=unit, position=position)),
                        "enumerated": float((counted * counted).sum()),
                        "differing": int((counted != exact).sum()),
                    }
                )
    return pd.DataFrame(
        rows, columns=["model", "unit", "position", "predicted", "enumerated", "differing"]
    )


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    for (model, unit), rows in data.groupby(["model", "unit"], sort=False):
        if unit == "any":
            yield skipped(model, "even one level has too many inputs to list")
            continue
        signals = rows["predicted"].mean(), rows["enumerated"].mean()
        yield within_error(f"{model}: {unit} signal", *signals, stderr=0)._replace(
            criterion="equal"
        )
        differing = rows["differing"].sum()
        yield between(
            f"{model}: {unit} entries that differ", differing, 0, 0, prediction=0, stderr=0
        )


def _top_that_fits(grammar: rhm.Grammar) -> rhm.Grammar | None:
    """The grammar, less as few of its bottom levels as leaves few enough inputs to list."""
    levels = grammar.model.levels
    for L in range(len(levels), 0, -1):
        top = (
            grammar
            if L == len(levels)
            else rhm.Grammar.from_rules(
                grammar.rules[:L],
                [level.v for level in levels[:L]],
                probabilities={
                    L - k: x.weights().tolist() for k, x in enumerate(levels[:L]) if x.probabilities
                },
            )
        )
        cells = max(level.parents * level.m + level.v for level in levels[:L]) * levels[0].parents
        if (p_max_capped(top.model, _MAX_TOKENS) + cells) * top.model.d < _MAX_TOKENS:
            return top
    return None


def _every_input(grammar: rhm.Grammar) -> tuple[Array, Array, Array]:
    """Rewrite one node at a time in all m ways, keeping each input's exact probability."""
    n = grammar.model.n_classes
    labels, weights = np.arange(n), np.full(n, Fraction(1, n))
    strings = labels[:, None]
    for table, level in zip(grammar.rules, grammar.model.levels, strict=True):
        for _ in range(level.nodes):
            children = table[strings[:, 0]].reshape(-1, level.s)
            strings = np.hstack([strings[:, 1:].repeat(level.m, axis=0), children])
            labels = labels.repeat(level.m)
            weights = np.outer(weights, level.weights(exact=True)).ravel()
    return strings, labels, weights


def _correlation(valid: Array, seen: Array, labels: Array, weights: Array) -> Array:
    row_of = {tuple(unit): row for row, unit in enumerate(valid.tolist())}
    joint = np.full((len(valid), labels.max() + 1), Fraction(0))
    np.add.at(joint, (np.array([row_of[tuple(unit)] for unit in seen.tolist()]), labels), weights)
    return np.asarray(joint - joint.sum(axis=1, keepdims=True) / joint.shape[1])


def _signals(data: pd.DataFrame, ax: Axes) -> None:
    seen = data[data["predicted"] > 0]
    for k, (unit, rows) in enumerate(seen.groupby("unit")):
        name = f"one {unit} position"
        points(ax, rows["predicted"], rows["enumerated"], None, k, name, mfc="none")
    ends = [seen["predicted"].min(), seen["predicted"].max()]
    ax.plot(ends, ends, color=GREY, label="equality", zorder=1)
    log_axes(ax, "signal $S$ from matrix products", "signal $S$ by enumeration")
    legend(ax)


def findings(data: pd.DataFrame) -> str:
    return (
        f"Over {len(data)} token and patch positions of {data['model'].nunique()} grammars, "
        f"{data['differing'].sum()} entries of the correlations differ."
    )


CLAIM = Claim(
    name="enumeration",
    statement="The exact correlations equal brute-force enumeration.",
    method=(
        "Every input of a small grammar is listed and counted. The correlation of each token and "
        "patch with the class is then compared, in fractions, with the product of matrices."
    ),
    settings=Settings(),
    tiny=Settings(models=MODELS[:1]),
    measure=measure,
    judge=judge,
    rivals={
        "one entry differs": lambda data: data.assign(differing=data.index == 0),
        "the signal is 0.1% off": lambda data: data.assign(predicted=1.001 * data["predicted"]),
    },
    draw=one_panel(_signals),
    findings=findings,
    takes_grammars=True,
)

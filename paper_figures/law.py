"""Which law gives the trained CNN's threshold? Each size of the model is varied alone."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from scipy.optimize import brentq

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from paper_figures.gallery import committed_table
from rhm_validation import Comparison

SOURCE = "ours"

SERIES: dict[str, list[Any]] = {
    "v": [rhm.Model(v=v, m=4, L=4, n_classes=6) for v in (6, 9, 14, 21, 32)],
    "n_classes": [rhm.Model(v=12, m=5, L=3, n_classes=n) for n in (2, 4, 7, 13, 24)],
    "m": [rhm.Model(v=4, m=m, s=3, L=3, n_classes=3) for m in (3, 4, 6, 8, 12)],
    "L": [rhm.Model(v=7, m=4, L=L, n_classes=3) for L in (3, 4, 5, 6)],
    "s": [rhm.Model(v=7, m=4, s=s, L=3, n_classes=5) for s in (2, 3, 4, 5)],
}
LEARNERS: dict[str, dict[str, Any]] = {
    "quick": {},
    "paper": {"protocol": "paper", "width": 128},
    "lcn": {"name": "lcn"},
}
PLAN = {
    "quick": ("v", "n_classes", "m", "L", "s"),
    "paper": ("v", "n_classes", "m"),
    "lcn": ("L", "s"),
}
LAWS = {
    "by_spectral": r"$3.9\, s\, P_\mathrm{spectral}$",
    "by_published": r"$2.4\, n_c m^L$",
    "by_pooled": r"$7.6\, P_\mathrm{pooled}$",
}
SEED = 5000
MARGIN = 0.18
"""An exponent follows the law if its 95% interval is this close to the law's exponent on the same
models. It is half the gap to the nearer rival in v, and the exponent in v under `quick` decides."""


def half_recovered(grammar: rhm.Grammar) -> float:
    """The P at which the overlap, averaged over the grammar's exact spectrum, reaches 1/2."""
    model = grammar.model
    positions = model.d // model.levels[-1].s
    matrix = np.hstack([rhm.correlation(grammar, position=j) for j in range(positions)])
    rows = len(matrix)
    columns = (model.n_classes - 1) * positions
    squares = np.linalg.svd(matrix, compute_uv=False) ** 2 * rows * model.n_classes
    squares = squares[squares > 1e-12 * squares[0]]

    def excess(log_P: float) -> float:
        theta2 = squares * math.exp(log_P)
        overlaps = np.maximum(0, theta2**2 - rows * columns) / (theta2**2 + rows * theta2)
        return float(np.average(overlaps, weights=squares)) - 0.5

    return math.exp(brentq(excess, 0, 30))


def predictions() -> pd.DataFrame:
    """What each law expects. Every constant was fitted to the forecast's calibration table."""
    rows = []
    for learner, names in PLAN.items():
        for series in names:
            for model in SERIES[series]:
                if learner == "lcn" and model.L == 6:
                    continue
                grammars = 3 if rhm.p_star(model) > 8000 else 5 if learner == "paper" else 10
                halves = [half_recovered(rhm.Grammar.random(model, SEED + k)) for k in range(10)]
                spectral = rhm.p_star_spectral(model)
                unpooled = rhm.p_star(model) + 1
                given_away = model.s * model.v * model.m / unpooled
                row = {
                    "learner": learner,
                    "series": series,
                    **model.columns(),
                    "grammars": grammars,
                }
                row["by_spectral"] = 3.9 * model.s * spectral
                row["by_published"] = 2.4 * rhm.p_star_asymptotic(model)
                row["by_pooled"] = 7.6 * rhm.p_star_pooled(model)
                row["by_saturating"] = 4.5 * model.s * spectral / math.sqrt(1 + 3.6 * given_away)
                row["by_exact_spectrum"] = 2.6 * model.s * math.exp(np.log(halves).mean())
                row["by_one_position"] = (
                    4.7 * unpooled * math.sqrt((model.v - 1) / (model.m * model.n_classes))
                )
                row["forecast"] = rhm.forecast(model).threshold
                rows.append(row)
    return pd.DataFrame(rows)


def model_of(row: Any) -> rhm.Model:
    return rhm.Model(row.v, row.m, row.s, row.L, row.n_classes)


def measure_plan(plan: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Add each row's threshold. Its columns give the model, the learner and the search."""
    found = []
    for _, row in plan.iterrows():
        search = row.filter(["grammars", "seed", "start"])
        learner = sim.Learner(**LEARNERS[row["learner"]] | dict(row.filter(["width"]).dropna()))
        found.append(validation.measure_thresholds([model_of(row)], [learner], **search, **options))
    measured = pd.concat(found, ignore_index=True)
    return plan.assign(threshold=measured["threshold"], stderr=measured["stderr"])


def measure(**run: Any) -> pd.DataFrame:
    plan = committed_table("law_predictions").assign(seed=SEED)
    plan["start"] = plan["by_one_position"].where(plan["learner"] == "lcn", plan["by_spectral"])
    return measure_plan(plan, tolerance=1.3, stride=1.25, **run)


def measure_earlier(**run: Any) -> pd.DataFrame:
    """Models that were measured before the law was found. Their table is its own plan."""
    return measure_plan(committed_table("law_earlier"), **run)


def measure_grammars(**run: Any) -> pd.DataFrame:
    """The threshold of each of many grammars of one model, beside its own P*."""
    return pd.concat(
        sim.threshold(model, grammars=40, **run).grammars.assign(
            model=validation.model_label(model)
        )
        for model in (rhm.Model(v=6, m=6, L=3), rhm.Model(v=8, m=4, L=3))
    )


TABLES = {"law": measure, "law_earlier": measure_earlier, "grammar_spread": measure_grammars}


def exponent(name: str, size: pd.Series, rows: pd.DataFrame, law: str) -> Comparison:
    """The threshold's exponent in `size`, against that of a law on the same models."""
    expected = validation.fit_power_law(size, rows[law]).exponent
    fit = validation.fit_power_law(
        size, rows["threshold"], rows["stderr"], samples=rows["grammars"]
    )
    return Comparison(
        f"{name} (law: {expected:.2f})",
        fit.exponent,
        interval=fit.interval,
        at_least=expected - MARGIN,
        at_most=expected + MARGIN,
    )


def compare(law: pd.DataFrame, **_: pd.DataFrame) -> list[Comparison]:
    comparisons = []
    for learner in ("quick", "paper"):
        for size in PLAN["paper"]:
            rows = law.query("learner == @learner and series == @size")
            name = f"Exponent in {size.replace('n_classes', 'n_c')}, {learner} protocol"
            comparisons.append(exponent(name, rows[size], rows, "by_spectral"))
    lcn = law.query("learner == 'lcn' and series == 's'")
    positions = lcn.eval("s ** (L - 1)")
    comparisons.append(
        exponent("LCN: exponent in the positions", positions, lcn, "by_one_position")
    )
    return comparisons


def draw(law: pd.DataFrame, law_earlier: pd.DataFrame, **_: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(2, 3, figsize=(6.8, 4.8), layout="constrained")
    for ax, size in zip(axes.flat, SERIES, strict=False):
        rows = law.query("series == @size")
        quick = rows.query("learner == 'quick'")
        for (column, label), style in zip(LAWS.items(), ("k-", "k--", "k-."), strict=True):
            ax.plot(size, column, style, data=quick, label=label)
        for k, name in enumerate(("quick", "paper")):
            points = rows.query("learner == @name")
            label = f"CNN, {name} protocol"
            ax.errorbar(size, "threshold", "stderr", data=points, fmt=f"oC{k}", label=label)
        ax.set(xscale="linear" if size == "L" else "log", yscale="log")
        ax.set_xlabel(f"${size.replace('n_classes', 'n_c')}$")
        ax.set_xticks(quick[size], quick[size])
        ax.set_xticks([], minor=True)
        ax.yaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)

    deep = pd.concat([law, law_earlier]).query("learner == 'quick' and L >= 3")
    predicted = [3.9 * row.s * rhm.p_star_spectral(model_of(row)) for row in deep.itertuples()]
    axes[1, 2].loglog(predicted, deep["threshold"], ".")
    axes[1, 2].loglog(sorted(predicted), sorted(predicted), "k")
    axes[1, 2].set_xlabel(LAWS["by_spectral"])
    for ax in axes[:, 0]:
        ax.set_ylabel("threshold")
    return figure

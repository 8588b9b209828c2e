"""The exact correlations, against a list of every input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, grammar_of
from rhm_theory.units import Unit
from rhm_validation.claim import Claim
from rhm_validation.experiments import label
from rhm_validation.listing import String, every_input, top_that_fits
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, legend, log_axes, points
from rhm_validation.verdicts import Verdict, between, every, skipped, within_error

MODELS = (
    rhm.Model(v=3, m=2, L=3),
    rhm.Model(v=4, m=3, L=2, n_classes=2),
    rhm.Model(v=3, m=4, s=3, L=2),
    rhm.Model(v=[3, 4], m=[2, 3], s=[3, 2], zipf=1),
)
Inputs = list[tuple[String, int, Fraction]]


@dataclass(frozen=True)
class Settings:
    models: Sequence[Source] = MODELS
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for source in settings.models:
        whole = grammar_of(source, settings.seed)
        if (grammar := top_that_fits(whole)) is None:
            rows.append({"model": label(source), "unit": "any"})
            continue
        name = label(source) + ("" if grammar is whole else f" (top {grammar.model.L} levels)")
        inputs = list(every_input(grammar))
        found = [] if grammar.model.standard else [*_strings(grammar, inputs)]
        found += _correlations(grammar, inputs) if grammar.model.n_classes > 1 else []
        rows += ({"model": name, **row} for row in found)
    return pd.DataFrame(
        rows, columns=["model", "unit", "position", "predicted", "enumerated", "differing"]
    )


def _places(grammar: AnyGrammar) -> Iterator[tuple[Unit, int, slice, list[Any]]]:
    """Each unit and position, with its part of a string and its values in the theory's order."""
    model, tokens = grammar.model, range(grammar.model.levels[-1].v)
    yield from (("token", k, slice(k, k + 1), [(x,) for x in tokens]) for k in range(model.d))
    if model.varying:
        pairs = list(product(tokens, repeat=2))
        yield from (("patch", 0, slice(2), pairs), ("patch", -1, slice(-2, None), pairs))
        return
    valid, width = list(map(tuple, grammar.patches().tolist())), model.levels[-1].places
    for k in range(model.d // width):
        yield "patch", k, slice(k * width, (k + 1) * width), valid


def _correlations(grammar: AnyGrammar, inputs: Inputs) -> Iterator[dict[str, Any]]:
    for unit, position, part, valid in _places(grammar):
        row_of = {value: row for row, value in enumerate(valid)}
        joint = np.full((len(valid) + 1, grammar.model.n_classes), Fraction(0))
        for string, y, weight in inputs:
            joint[row_of.get(string[part], -1), y] += weight  # the last row is for empty places
        counted = (joint - np.outer(joint.sum(axis=1), joint.sum(axis=0)))[:-1]
        exact = rhm.correlation(grammar, unit=unit, position=position, exact=True)
        yield {
            "unit": unit,
            "position": position,
            "predicted": float(rhm.signal(grammar, unit=unit, position=position)),
            "enumerated": float((counted * counted).sum()),
            "differing": int((counted != exact).sum()),
        }


def _strings(grammar: AnyGrammar, inputs: Inputs) -> Iterator[dict[str, Any]]:
    """Each string's probability, against inference. A row is for the strings of one first token."""
    d, padding = grammar.model.d, (grammar.model.levels[-1].v,)
    padded = [x + padding * (d - len(x)) for x, _, _ in inputs]
    strings, same = np.unique(padded, axis=0, return_inverse=True)
    listed = np.bincount(same.ravel(), [float(weight) for _, _, weight in inputs])
    inferred = np.exp(rhm.posterior(grammar, strings).log_likelihood)
    wrong = ~np.isclose(inferred, listed, rtol=1e-9, atol=0)
    table = pd.DataFrame({"predicted": inferred, "enumerated": listed, "differing": wrong})
    for _, row in table.groupby(strings[:, 0]).sum().iterrows():
        yield {"unit": "string", **row.to_dict()}


def judge(data: pd.DataFrame) -> list[Verdict]:
    return every("comparisons with enumeration that fail", [*_comparisons(data)])


def _comparisons(data: pd.DataFrame) -> Iterator[Verdict]:
    for (model, unit), rows in data.groupby(["model", "unit"], sort=False):
        if unit == "any":
            yield skipped(model, "even one level has too many inputs to list")
            continue
        if unit != "string":
            signals = rows["predicted"].mean(), rows["enumerated"].mean()
            equal = within_error(f"{model}: {unit} signal", *signals, stderr=0)
            yield equal._replace(criterion="equal")
        name = f"{model}: {unit} {'probabilities' if unit == 'string' else 'entries'} that differ"
        yield between(name, rows["differing"].sum(), 0, 0, prediction=0, stderr=0)


def _signals(data: pd.DataFrame, ax: Axes) -> None:
    seen = data[data["predicted"] > 0]
    for k, (unit, rows) in enumerate(seen.groupby("unit")):
        name = "probability of a first token" if unit == "string" else f"one {unit} position"
        points(ax, rows["predicted"], rows["enumerated"], None, k, name, mfc="none")
    ends = [seen["predicted"].min(), seen["predicted"].max()]
    ax.plot(ends, ends, color=GREY, label="equality", zorder=1)
    what = "signal or probability" if "string" in {*seen["unit"]} else "signal $S$"
    log_axes(ax, f"{what} from matrix products", f"{what} by enumeration")
    legend(ax)


def _only_on_average(data: pd.DataFrame) -> pd.DataFrame:
    means = {(label(x), u): rhm.signal(x, unit=u) for x in MODELS for u in ("token", "patch")}
    return data.assign(predicted=[means[x.model, x.unit] for x in data.itertuples()])


def findings(data: pd.DataFrame) -> str:
    return (
        f"Over {len(data)} token and patch positions of {data['model'].nunique()} grammars, "
        f"{data['differing'].sum()} entries of the correlations differ. The "
        f"{(data['predicted'] == 0).sum()} positions with no signal are not drawn."
    )


CLAIM = Claim(
    name="enumeration",
    statement="The exact correlations equal brute-force enumeration.",
    method=(
        "Every input of a small grammar is listed and counted. The correlation of each token and "
        "patch with the class is then compared, in fractions, with the product of matrices. "
        "For a layered or sparse grammar each string's probability is also compared with "
        "inference, to one part in 10⁹. With one class, that is the only comparison."
    ),
    settings=Settings(),
    tiny=Settings(models=MODELS[:1]),
    measure=measure,
    judge=judge,
    rivals={
        "the formula gives only the mean over grammars": _only_on_average,
        "one entry differs": lambda data: data.assign(differing=data.index == 0),
        "the signal is 0.1% off": lambda data: data.assign(predicted=1.001 * data["predicted"]),
    },
    draw=one_panel(_signals),
    findings=findings,
    takes_grammars=True,
)

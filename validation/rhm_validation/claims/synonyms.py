"""A small grammar, one derivation, and f(α | μ): exact, and counted on each side of P*."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import ratio_of_means
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.support.inputs import Array
from rhm_validation.claim import Claim
from rhm_validation.experiments import measured, sizes_around
from rhm_validation.plots.drawing import Drawing, Panel
from rhm_validation.plots.style import colour
from rhm_validation.prose import listed, plus_minus
from rhm_validation.verdicts import Verdict, between, every, within_error

MODEL = rhm.Model(v=4, m=3, L=3)


def counted(grammar: rhm.Grammar, P: int, trials: int) -> dict[str, Any]:
    N = np.array([sim.sample_counts(grammar, P, seed, route="inputs") for seed in range(trials)])
    C = N - N.mean(axis=2, keepdims=True)
    synonyms = C.reshape(trials, -1, grammar.model.levels[-1].m, C.shape[2]).var(axis=2, ddof=1)
    score, stderr = ratio_of_means(synonyms.mean(axis=(1, 2)), C.var(axis=1, ddof=1).mean(axis=1))
    return {"first": N[0].tolist(), "score": score, "stderr": stderr}


COUNTED = Measurement("rhm_validation.checks.synonyms.counted", counted)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    ratios: Sequence[float] = (0.25, 20)
    trials: int = 400
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    grammar = rhm.Grammar.random(settings.model, settings.seed)
    sizes = [sizes_around(grammar, [ratio])[0] for ratio in settings.ratios]
    calls = [{"grammar": grammar, "P": P, "trials": settings.trials} for P in sizes]
    rows: list[dict[str, Any]] = []
    tables = {math.inf: rhm.class_given(grammar)}
    for ratio, P, found in zip(
        settings.ratios, sizes, measured(runner, COUNTED, calls, "Counts"), strict=True
    ):
        N = np.array(found.pop("first"), float)
        tables[ratio] = N / np.where(N.any(axis=1), N.sum(axis=1), np.nan)[:, None]
        predicted = rhm.one_step_sensitivity(grammar, P)
        rows.append({"row": "score", "ratio": ratio, "predicted": predicted, **found})
    m, patches = settings.model.levels[-1].m, grammar.patches()
    rows += [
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
        {"row": "rule", "level": settings.model.L - k, "parent": parent, "symbols": _text(rule)}
        for k, table in enumerate(grammar.rules)
        for parent, rules in enumerate(table)
        for rule in rules
    ]
    one = sim.sample(grammar, 1, settings.seed, hidden=True)
    strings = [*(one.symbols(level)[0] for level in range(settings.model.L)), one.labels]
    rows += [{"row": "derivation", "level": k, "symbols": _text(x)} for k, x in enumerate(strings)]
    return pd.DataFrame(rows)


def judge(data: pd.DataFrame) -> list[Verdict]:
    exact = data[data["ratio"] == math.inf].groupby(["label", "parent"])["f"]
    gap = (exact.max() - exact.min()).max()
    rows = [between("largest gap in the exact f between synonyms", gap, high=1e-12, prediction=0)]
    for x in data[data["row"] == "score"].itertuples():
        rows.append(within_error(f"score at P = {x.ratio:g} P*", x.predicted, x.score, x.stderr))
    return every("exact predictions about synonyms that fail", rows)


def _text(symbols: Array) -> str:
    return " ".join(map(str, symbols))


def _heat_map(data: pd.DataFrame, ax: Axes, *, ratio: float) -> None:
    rows = data[(data["row"] == "f") & (data["ratio"] == ratio)]
    f, patches = (
        rows.pivot(index="index", columns="label", values="f"),
        rows.drop_duplicates("index"),
    )
    image = ax.imshow(f, aspect="auto", vmin=0, vmax=0.6, cmap="cividis")
    for edge in np.flatnonzero(np.diff(patches["parent"])):
        ax.axhline(edge + 0.5, color="white", lw=2)
    ax.set_yticks(range(len(f)), patches["symbols"])
    ax.set_xticks(range(f.shape[1]))
    size = "exact" if math.isinf(ratio) else f"$P = {ratio:g}\\,P^*$"
    title = rf"$f(\alpha\,|\,\mu)$, {size}"
    ax.set(xlabel=r"class $\alpha$", ylabel=r"first patch $\mu$, synonyms grouped", title=title)
    ax.figure.colorbar(image, ax=ax, extend="max", pad=0.01, aspect=45)


def _rules(data: pd.DataFrame, ax: Axes) -> None:
    rules = data[data["row"] == "rule"]
    levels = sorted(rules["level"].unique(), reverse=True)
    longest = rules.groupby(["level", "parent"])["symbols"].agg(lambda x: len(" |".join(x))).max()
    room = 72 * ax.bbox.width / ax.figure.dpi / len(levels)  # points for each column
    size = min(rcParams["font.size"], room / (0.6 * (longest + 4)))
    for column, level in enumerate(levels):
        look: dict[str, Any] = {"color": colour(int(level) - 1), "va": "center", "size": size}
        ax.text(column, 0, f"level {level:.0f}", **look)
        for row, (parent, own) in enumerate(rules[rules["level"] == level].groupby("parent"), 1):
            tuples = " | ".join(x.replace(" ", "") for x in own["symbols"])
            ax.text(column, -row, f"{parent:.0f} → {tuples}", **look)
    ax.set(
        xlim=(0, len(levels)),
        ylim=(-rules["parent"].max() - 2, 0.7),
        title="rules; synonyms share a line",
    )
    ax.axis("off")


def _derivation(data: pd.DataFrame, ax: Axes) -> None:
    strings = data[data["row"] == "derivation"]
    by_level = [str(text).split() for text in strings.sort_values("level")["symbols"]]
    for level, symbols in enumerate(by_level):
        places = (np.arange(len(symbols)) + 0.5) / len(symbols)
        for x, symbol in zip(places, symbols, strict=True):
            edge = colour(level - 1) if level else "black"
            ax.text(
                x,
                level,
                symbol,
                size="small",
                ha="center",
                va="center",
                bbox={"boxstyle": "circle,pad=0.15", "fc": "white", "ec": edge},
            )
            if level + 1 < len(by_level):
                parents = len(by_level[level + 1])
                ax.plot(
                    [x, (int(x * parents) + 0.5) / parents], [level, level + 1], color=colour(level)
                )
    names = ["input", *["hidden"] * (len(by_level) - 2), "class"]
    ax.set_yticks(range(len(names)), names)
    ax.set(
        xlim=(0, 1),
        ylim=(-0.4, len(names) - 0.6),
        xticks=[],
        title="one derivation",
        frame_on=False,
    )
    ax.tick_params(length=0)


def draw(data: pd.DataFrame) -> Drawing:
    maps = {
        "exact" if math.isinf(x) else f"{x:g} P*": partial(_heat_map, ratio=x)
        for x in sorted(data["ratio"].dropna().unique(), reverse=True)
    }
    mosaic = [["rules"] * (len(maps) - 1) + ["derivation"], list(reversed(maps))]
    panels: dict[str, Panel] = {**maps, "rules": _rules, "derivation": _derivation}
    return Drawing(panels, columns=2, height=2.2, mosaic=mosaic)


def _once_seen(data: pd.DataFrame) -> pd.DataFrame:
    """The scores if the number of pairs of a patch and a class took the place of P*."""
    cells = (data["ratio"] == math.inf).sum()
    odds = data["predicted"] / (1 - data["predicted"]) * cells / rhm.p_star(MODEL)
    return data.assign(score=odds / (1 + odds))


def findings(data: pd.DataFrame) -> str:
    rows = data[data["row"] == "score"]
    scores = (
        f"{plus_minus(x.score, x.stderr, '.4f')} at {x.ratio:g} P*" for x in rows.itertuples()
    )
    return (
        f"The counted maps are one training set each. The score is {listed(scores)}, against "
        f"{listed(rows['predicted'], '.4f')} predicted."
    )


CLAIM = Claim(
    name="synonyms",
    statement="Synonyms share their class statistics, and below P* noise mostly hides that.",
    method=(
        "f(α | μ) of one small grammar's first patch is computed exactly, and counted from one "
        "training set on each side of P*. The score is the variance of Ĉ between synonyms over "
        "that between all patches, over many training sets of each size. It is 1 for pure noise "
        "and 0 with none, and must equal its exact prediction."
    ),
    settings=Settings(),
    tiny=Settings(model=rhm.Model(v=4, m=2, L=2), trials=10),
    measure=measure,
    judge=judge,
    rivals={
        "synonyms show as soon as each patch can have been seen with each class": _once_seen,
        "synonyms differ in their statistics": lambda data: data.assign(
            f=data["f"] + data["index"] / 100
        ),
        "a training set shows the synonyms at every size": lambda data: data.assign(
            score=data["score"].min()
        ),
    },
    draw=draw,
    findings=findings,
)

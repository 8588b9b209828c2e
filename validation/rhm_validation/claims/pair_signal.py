"""The exact mean over grammars of the signal between a unit and a token, against sampling."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.pairs import mean_pair_p_star, nearest_pairs, step_size_law
from rhm_theory.feasibility import require_steps
from rhm_theory.units import Unit
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, colour, legend, model_text, points
from rhm_validation.prose import span
from rhm_validation.references import DERIVED, LANGUAGE
from rhm_validation.verdicts import Verdict, between, every, within_error

MODELS = (
    rhm.Model(v=16, m=4, L=3),
    rhm.Model(v=6, m=2, L=4),
    rhm.Model(v=8, m=4, L=3, zipf=1),
    rhm.Model(v=4, m=4, s=3, L=3, n_classes=2),
)


def sampled_pair_signal(**arguments: Any) -> dict[str, Any]:
    value, stderr = sim.measure_pair_correlation(**arguments).signal
    return {"signal": value, "stderr": stderr}


PAIR_SIGNAL = Measurement("pair_signal", sampled_pair_signal)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    units: Sequence[Unit] = ("token", "patch")
    trials: int = 400
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows, calls = [], []
    for model in settings.models:
        require_steps(model)
        for unit in settings.units:
            for level, (first, second) in nearest_pairs(model, unit).items():
                P = max(100, round(mean_pair_p_star(model, first, second, unit)))
                exact = rhm.pair_signal(model, first, second, unit)
                law = 1 / (step_size_law(model, level, weight_sharing=False) or math.nan)
                row = {"model": label(model), "unit": unit, "level": level, "P": P}
                rows.append({**row, "exact": exact, "leading_order": law})
                pair = {"first": first, "second": second, "unit": unit}
                trials = {"trials": settings.trials, "seed": settings.seed}
                calls.append({"source": model, "P": P, **pair, **trials})
    found = measured(runner, PAIR_SIGNAL, calls, "Pair signals")
    return pd.DataFrame(rows).join(pd.DataFrame(found))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    rows = []
    for row in data.itertuples():
        name = f"{row.model}: {row.unit} and token at level {row.level}"
        rows.append(within_error(name, row.exact, row.signal, row.stderr))
    yield from every("sampled signals that miss their exact mean", rows)
    name = "largest standard error, over the signal"
    yield between(name, (data["stderr"] / data["exact"]).max(), high=0.2)


def _signals(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, own) in enumerate(data.groupby("model", sort=False)):
        for unit, rows in own.groupby("unit"):
            look = {} if unit == "token" else {"mfc": "white"}
            x = rows["level"] + (-0.06 if unit == "token" else 0.06)
            name = model_text(model) if unit == own["unit"].max() else None
            ax.plot(x, rows["exact"], color=colour(k))
            points(ax, x, rows["signal"], rows["stderr"], k, name, **look)
    ax.plot([], [], "o", color=GREY, mfc="white", label="hollow: a patch and a token")
    ax.set(xlabel="level of the common ancestor", ylabel="mean pair signal", yscale="log")
    ax.set_xticks(data["level"].unique())
    legend(ax)


def _ratios(data: pd.DataFrame, ax: Axes) -> None:
    for k, (_, own) in enumerate(data.groupby("model", sort=False)):
        for unit, rows in own.groupby("unit"):
            look = {} if unit == "token" else {"mfc": "white"}
            x = rows["level"] + 0.1 * k - (0.17 if unit == "token" else 0.13)
            points(ax, x, rows["signal"] / rows["exact"], rows["stderr"] / rows["exact"], k, **look)
    ax.axhline(1, color="black", zorder=0)
    ax.set(xlabel="level of the common ancestor", ylabel="sampled / exact")
    ax.set_xticks(data["level"].unique())


def findings(data: pd.DataFrame) -> str:
    furthest = ((data["signal"] - data["exact"]) / data["stderr"]).abs().max()
    return (
        f"All {len(data)} points are within {furthest:.1f} standard errors of the exact mean, and "
        f"those errors are {span(data['stderr'] / data['exact'], '.1%')} of it. Where the "
        "leading-order law applies, the exact signal is "
        f"{span((data['exact'] / data['leading_order']).dropna(), '.2f')} times its 1 / P_ℓ."
    )


CLAIM = Claim(
    name="pair_signal",
    statement="The mean over grammars of the signal between tokens is known exactly.",
    method=(
        "The last token is paired with the nearest token, and the nearest patch, that it meets at "
        "each level. Each trial draws a grammar and two training sets, of the size at which noise "
        "equals signal or of 100 if that is more. It multiplies their sample covariances, which "
        "has the signal as its mean."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=6, m=2, L=2)], trials=5),
    measure=measure,
    judge=judge,
    rivals={
        "the leading-order law is exact": lambda data: data.assign(
            signal=data["leading_order"].fillna(data["signal"])
        ),
        "only siblings are correlated": lambda data: data.assign(
            signal=data["signal"].where(data["level"] == 1, 0)
        ),
    },
    draw=lambda _: Drawing({"signals": _signals, "ratios": _ratios}, columns=2, legend_columns=3),
    references=(DERIVED, LANGUAGE),
    findings=findings,
)

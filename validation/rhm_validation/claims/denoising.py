"""The class after noise on the tokens, by exact inference at several depths."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import Measured, mean_of
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import measured
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, legend, points
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.references import DERIVED, DIFFUSION
from rhm_validation.verdicts import SIGMAS, Verdict, between, every, interval

_TOLERANCE = 0.04


def recovery(
    model: rhm.Model, noise: str, strength: float, inputs: int, grammars: int, seed: int
) -> dict[str, Any]:
    """The posterior of the true class, from 0 at chance to 1."""
    means = []
    for each, grammar in seeded_grammars(model, grammars, seed).items():
        own = derive_seed(each, f"{model.L} {noise} {strength}")
        data = sim.sample(grammar, inputs, own)
        seen = rhm.corrupt(grammar, data.tokens, noise=noise, strength=strength, seed=own)
        classes = rhm.posterior(grammar, evidence=seen).classes
        means.append(classes[np.arange(inputs), data.labels].mean())
    value, stderr = mean_of((model.n_classes * np.array(means) - 1) / (model.n_classes - 1))
    return {"recovery": value, "stderr": stderr}


RECOVERY = Measurement("rhm_validation.checks.denoising.recovery", recovery)


@dataclass(frozen=True)
class Settings:
    v_and_m: Sequence[tuple[int, int]] = ((12, 3), (18, 6), (8, 6))
    noises: Sequence[str] = ("mask", "uniform")
    depths: Sequence[int] = (5, 7, 9)
    strengths: Sequence[float] = (0.01, 0.025, *(k / 20 for k in range(1, 18)))
    inputs: int = 25
    grammars: int = 20
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows, calls = [], []
    trials = {name: getattr(settings, name) for name in ("inputs", "grammars", "seed")}
    for v, m in settings.v_and_m:
        kinds = {*settings.noises, "belief"}
        critical = {x: rhm.critical_noise(rhm.Model(v=v, m=m, L=2), noise=x) for x in kinds}
        for noise, L, strength in product(settings.noises, settings.depths, settings.strengths):
            case = {"noise": noise, "strength": strength}
            calls.append({"model": rhm.Model(v=v, m=m, L=L), **case, **trials})
            predicted = {"critical": critical[noise], "critical_belief": critical["belief"]}
            rows.append({"case": f"v={v}, m={m}, {noise}", "L": L, **case, **predicted})
    return pd.DataFrame(rows).join(pd.DataFrame(measured(runner, RECOVERY, calls, "Denoising")))


def _gain(rows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The deepest tree's recovery less the shallowest's, by strength, and its standard error."""
    shallow, deep = (
        rows[rows["L"] == L].set_index("strength") for L in rows["L"].agg(["min", "max"])
    )
    return deep["recovery"] - shallow["recovery"], np.hypot(deep["stderr"], shallow["stderr"])


def _crossing(rows: pd.DataFrame) -> Measured:
    """Where the gain last changes sign before its minimum, by interpolation; 0 if it never does."""
    gain, error = _gain(rows)
    ahead = np.flatnonzero(gain.iloc[: gain.argmin()] > 0)
    if not len(ahead) or gain.min() > 0:
        return Measured(0, math.nan)
    around = slice(ahead[-1], ahead[-1] + 2)
    (left, right), (high, low) = gain.index[around], gain.iloc[around]
    share = high / (high - low)
    spread = math.hypot(*error.iloc[around] * [1 - share, share]) / (high - low)
    return Measured(left + share * (right - left), spread * (right - left))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    cases = [(name, x["critical"].iloc[0], x) for name, x in data.groupby("case", sort=False)]
    crossings = []
    for case, critical, rows in cases:
        if critical:
            (value, stderr), name = _crossing(rows), f"{case}: crossing less the critical noise"
            gap = value - critical, stderr if value else 0  # with no crossing, there is no error
            crossings.append(interval(name, *gap, -_TOLERANCE, _TOLERANCE, prediction=0))
    yield from every("crossings that miss the critical noise", crossings)
    for case, critical, rows in cases:
        gain, error = _gain(rows)
        name = f"{case}: largest gain from depth, in standard errors"
        limits = (2, math.inf) if critical else (-math.inf, SIGMAS)
        yield between(name, (gain / error.clip(lower=1e-3)).max(), *limits)


def _moved(data: pd.DataFrame, factor: Any) -> pd.DataFrame:
    return data.assign(
        strength=data["strength"].mask(data["critical"] > 0, data["strength"] * factor)
    )


def _on_the_prediction(data: pd.DataFrame) -> pd.DataFrame:
    found = {case: _crossing(rows).value for case, rows in data.groupby("case")}
    return _moved(data, data["critical"] / data["case"].map(found))


def _recovery(data: pd.DataFrame, ax: Axes, *, case: str) -> None:
    own = data[data["case"] == case]
    for k, (L, rows) in enumerate(own.groupby("L")):
        seen = rows["recovery"], rows["stderr"]
        points(ax, rows["strength"], *seen, k, f"$L$ = {L}", ls=":", mfc="none")
    ax.axvline(own["critical"].iloc[0], color="black", label="critical noise", zorder=1)
    ax.axvline(own["critical_belief"].iloc[0], color=GREY, ls="--", label="that of the ε-process")
    ax.set(xlabel="strength of the noise", ylabel="class recovery", title=case, ylim=(-0.05, 1.05))
    legend(ax)


def draw(data: pd.DataFrame) -> Drawing:
    panels = {case: partial(_recovery, case=case) for case in data["case"].unique()}
    return Drawing(panels, columns=2, height=1.9, legend_columns=5)


def findings(data: pd.DataFrame) -> str:
    rows = [
        [case, f"{x['critical'].iloc[0]:.3f}", plus_minus(*found, ".3f") if found.value else "none"]
        for case, x in data.groupby("case", sort=False)
        for found in [_crossing(x)]
    ]
    return (
        "Every crossing lies above its prediction by more than two standard errors, and the "
        "furthest is close to the limit. The prediction is for infinite depth, and these trees "
        f"have {data['L'].min()} and {data['L'].max()} levels. Where there is a transition, the "
        "critical strength of the ε-process, which is no real corruption, is far higher.\n\n"
    ) + markdown_table(["Case", "Critical noise", "Measured crossing"], rows)


CLAIM = Claim(
    name="denoising",
    statement=f"Class recovery at two depths crosses within {_TOLERANCE} of the critical noise.",
    method=(
        "Tokens are masked or redrawn, and exact inference gives the posterior of the true class. "
        "Its mean is sampled over inputs and grammars. The prediction is approximate: it is "
        "critical_noise, which passes a population of messages through 40 levels. The decisive "
        "comparison is where the curves of the deepest and the shallowest tree cross. Its 95% "
        f"interval must be within {_TOLERANCE} of the prediction in every case that has one. There "
        "depth must also help at some strength, by 2 standard errors. Where the critical noise is "
        "zero it must never help by 4."
    ),
    settings=Settings(),
    tiny=Settings([(4, 1)], ["mask"], (2, 3), (0.5, 0.9), inputs=5, grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "real noise has the critical strength of the papers' ε-process": lambda data: _moved(
            data, data["critical_belief"] / data["critical"]
        ),
        "the critical noise is 20% lower": partial(_moved, factor=0.8),
        "depth never helps": lambda data: data.assign(recovery=(1 - data["strength"]) ** data["L"]),
        "depth helps where no crossing is predicted": lambda data: data.assign(
            recovery=data["recovery"].where(data["critical"] > 0, 1 - data["recovery"])
        ),
    },
    ideal=_on_the_prediction,
    draw=draw,
    findings=findings,
    references=(DERIVED, DIFFUSION),
)

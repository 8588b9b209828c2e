"""The separation of synonyms in sampled data, around P_pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, legend, log_axes, points
from rhm_validation.prose import span
from rhm_validation.references import DERIVED
from rhm_validation.verdicts import Verdict, every, interval

_SIZES = (  # v, m, s, L, n_c. The last three lie outside the formula's regime.
    *((9, 6, 2, 3, 9), (14, 7, 2, 3, 14), (20, 9, 2, 3, 5), (12, 4, 2, 4, 12), (10, 3, 2, 5, 6)),
    *((7, 21, 3, 2, 7), (9, 7, 3, 3, 4), (16, 8, 2, 2, 16), (16, 4, 2, 3, 16), (24, 6, 2, 3, 24)),
)
MODELS = tuple(rhm.Model(v=v, m=m, s=s, L=L, n_classes=n_c) for v, m, s, L, n_c in _SIZES)
_REGIME = 0.5


def separation(model: rhm.Model, P: int, trials: int, seed: int) -> dict[str, Any]:
    value, stderr = sim.measure_separation(model, P, trials=trials, seed=seed)
    return {"separation": value, "stderr": stderr}


SEPARATION = Measurement("separation", separation)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    ratios: Sequence[float] = (1 / 3, 1, 3)
    trials: int = 200
    seed: int = 3000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows, calls = [], []
    for model in settings.models:
        sizes = {"p_star": rhm.p_star(model), "p_star_pooled": rhm.p_star_pooled(model)}
        patches = model.levels[-1].parents * model.levels[-1].m
        sizes["concentration"] = patches * model.n_classes * rhm.signal(model)
        sizes["positions"] = model.levels[-1].nodes
        for ratio in settings.ratios:
            P = max(2, round(ratio * sizes["p_star_pooled"]))
            rows.append({"model": label(model), **sizes, "ratio": ratio, "P": P})
            calls.append({"model": model, "P": P, "trials": settings.trials, "seed": settings.seed})
    return pd.DataFrame(rows).join(pd.DataFrame(measured(runner, SEPARATION, calls, "Pooling")))


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    rows = []
    for x in data.query(f"ratio >= 1 and concentration < {_REGIME}").itertuples():
        name, limits = (
            f"{x.model}: separation at {x.ratio:g} P_pooled",
            (0.8 * x.ratio, 1.2 * x.ratio),
        )
        rows.append(interval(name, x.separation, x.stderr, *limits, prediction=x.ratio))
    yield from every("separations that miss P / P_pooled by over 20%", rows)


def _separations(data: pd.DataFrame, ax: Axes) -> None:
    ax.axhspan(0.8, 1.2, color="0.93", label="within 20%")
    ax.axhline(1, color="black")
    ax.axvline(_REGIME, color=GREY, ls="--", lw=0.8, label="limit of the regime")
    for k, (ratio, rows) in enumerate(data.groupby("ratio")):
        y, error = (rows[x] / ratio for x in ("separation", "stderr"))
        name = rf"$P$ = {ratio:.2g} $P_\mathrm{{pooled}}$"
        points(ax, rows["concentration"], y, error, k, name, mfc="none")
    log_axes(ax, "concentration", r"separation / ($P / P_\mathrm{pooled}$)", log_y=False)
    legend(ax, below=True, columns=3)


def findings(data: pd.DataFrame) -> str:
    at = data[data["ratio"] == 1]
    inside, outside = (at[(at["concentration"] < _REGIME) == x] for x in (True, False))
    return (
        f"At P_pooled, the separation is {span(inside['separation'], '.2f')} in the {len(inside)} "
        f"models within the regime, whose P* is {span(inside['p_star'] / inside['p_star_pooled'])} "
        f"times P_pooled. In the {len(outside)} outside it, where the synonyms' distances spread "
        f"more widely, it is {span(outside['separation'], '.2f')}."
    )


CLAIM = Claim(
    name="pooling",
    statement=(
        "Where a patch's classes are nearly equally likely, pooling separates synonyms at "
        "P_pooled, to within 20%."
    ),
    method=(
        "Inputs are sampled from a fresh grammar in each trial, and the χ² distance of every two "
        "patches is summed over classes and positions. The separation is the gap between synonyms "
        "and other pairs, in standard deviations. At P_pooled and above it must be within 20% of "
        "P / P_pooled. That formula takes a patch's classes to be nearly equally likely, so it is "
        "judged where the concentration n_c Σ f² − 1, about v / m^(L−1), is below 0.5. That limit "
        "was set before these grammars were drawn. Smaller sizes are not judged either, since most "
        "patches are then seen only a few times at a position."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=4, m=3, L=3)], ratios=(1, 3), trials=5),
    measure=measure,
    judge=judge,
    rivals={
        "only the classes pool, and not the positions": lambda data: data.assign(
            separation=data["ratio"] / data["positions"] ** 0.5
        ),
        "the separation grows as the root of P": lambda data: data.assign(
            separation=data["ratio"] ** 0.5
        ),
    },
    draw=one_panel(_separations, height=3.0),
    references=(DERIVED,),
    findings=findings,
)

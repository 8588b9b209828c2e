"""The size of each step of token prediction against m, with and without weight sharing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.tasks.base import Target
from rhm_simulations.tasks.registry import LAST_TOKEN
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.pairs import step_size_law
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.fits import Line, power_law
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import SIZE_AXES, colour, legend, log_axes, points
from rhm_validation.prose import listed, markdown_table, plus_minus, span
from rhm_validation.references import LANGUAGE, SCALING
from rhm_validation.verdicts import Verdict, between, decisive, every, interval, skipped

_LEAST = {"L": 4, "v": 32, "m": 8}
"""The laws are asymptotic in v and m, and their exponents differ by 2 only from the fourth step."""


@dataclass(frozen=True)
class Settings:
    v: int = 16
    L: int = 3
    m: Sequence[int] = (2, 3, 4, 5)
    grammars: int = 5
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    models = [rhm.Model(v=settings.v, m=m, L=settings.L) for m in settings.m]
    searches, rows = [], []
    for name, step, model in product(("cnn", "lcn"), range(1, settings.L + 1), models):
        learner = sim.Learner(name, task="token", test_size=2048)
        searches.append(
            Search(model, learner, settings.grammars, settings.seed, tolerance=1.5, step=step)
        )
        rows.append(
            {
                "step": step,
                "p_star": LAST_TOKEN.predicted_size(model, Target(0.5, step)),
                "law": step_size_law(model, step, weight_sharing=name == "cnn"),
            }
        )
    found = thresholds(runner, searches).drop(columns=["p_star", "p_star_asymptotic"])
    return found.join(pd.DataFrame(rows))


def _exponents(data: pd.DataFrame) -> dict[tuple[str, int], tuple[Line, float]]:
    """For each learner and step, the measured and the published exponent in m, less 1 / (1 − f)."""
    found = {}
    for key, rows in data.groupby(["learner", "step"]):
        free = 1 - rows["m"] / rows["v"]
        fit = power_law(rows["m"], rows["threshold"] * free, rows["stderr"] * free)
        found[key] = fit, round(power_law(rows["m"], rows["law"] * free).slope, 6)
    return found


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    fits = _exponents(data)
    rows = {
        (name, step): interval(
            f"{name}, step {step}: exponent in m",
            fit.slope,
            fit.slope_error,
            law - 0.5,
            law + 0.5,
            prediction=law,
        )
        for (name, step), (fit, law) in fits.items()
    }
    quantity = "exponents that miss their law, at the steps where the laws differ"
    if all(data[size].max() >= least for size, least in _LEAST.items()):
        yield from every(quantity, [rows.pop(key) for key in fits if key[1] >= 3])
    else:
        needed = "it needs L ≥ {L}, v ≥ {v}, and m up to {m} at least".format(**_LEAST)
        yield decisive(skipped(quantity, needed))
    yield from rows.values()
    yield between("searches without a threshold", data["threshold"].isna().sum(), 0, 0)


def _following_the_laws(_: pd.DataFrame) -> pd.DataFrame:
    """A table of the least sizes that decide."""
    v, L = _LEAST["v"], _LEAST["L"]
    rows = [
        (name, step, m, step_size_law(rhm.Model(v=v, m=m, L=L), step, weight_sharing=name == "cnn"))
        for name, step, m in product(("cnn", "lcn"), range(1, L + 1), (2, 4, _LEAST["m"]))
    ]
    laws = pd.DataFrame(rows, columns=["learner", "step", "m", "law"])
    return laws.assign(v=v, L=L, threshold=2 * laws["law"], stderr=laws["law"] / 5)


def _alike(data: pd.DataFrame, *, which: str) -> pd.DataFrame:
    return data.assign(**data.groupby(["step", "m"])[["threshold", "stderr"]].transform(which))


def _panel(data: pd.DataFrame, ax: Axes, *, learner: str) -> None:
    for k, (step, rows) in enumerate(data.groupby("step")):
        own, other = rows[rows["learner"] == learner], rows[rows["learner"] != learner]
        points(ax, own["m"], own["threshold"], own["stderr"], k, rf"step $\ell$ = {step}")
        ax.plot(own["m"], own["law"], color=colour(k))
        ax.plot(other["m"], other["law"], color=colour(k), ls="--", lw=0.8)
    ax.plot([], [], color="black", label="this network's published law")
    ax.plot([], [], color="black", ls="--", lw=0.8, label="the other law")
    log_axes(ax, SIZE_AXES["m"], "size halfway down the step")
    sizes = data[["threshold", "law"]].stack()
    ax.set(
        title=f"{learner.upper()}, $v$ = {data['v'].iloc[0]:g}",
        ylim=(sizes.min() / 2, sizes.max() * 2),
    )
    legend(ax)


def draw(data: pd.DataFrame) -> Drawing:
    panels = {name: partial(_panel, learner=name) for name in ("cnn", "lcn")}
    return Drawing(panels, columns=2, legend_columns=5)


def findings(data: pd.DataFrame) -> str:
    ratios = (data["threshold"] / data["law"]).groupby([data["learner"], data["step"]])
    rows = [
        [
            name.upper(),
            str(step),
            f"{law:.0f}",
            plus_minus(fit.slope, fit.slope_error),
            span(ratios.get_group((name, step)).dropna()),
        ]
        for (name, step), (fit, law) in _exponents(data).items()
    ]
    headings = ["Network", "Step", "Published exponent", "Measured exponent", "Size over the law"]
    sizes = data.pivot(index=["step", "m"], columns="learner", values="threshold").dropna()
    missing = [
        f" At m = {m}, step {step} is left out of the fits for the "
        f"{listed(rows['learner'].str.upper())}, because a grammar "
        + ("has no step there." if set(rows["reason"]) == {"no_step"} else "gave no crossing.")
        for (m, step), rows in data[data["threshold"].isna()].groupby(["m", "step"])
    ]
    return markdown_table(headings, rows) + (
        f"\n\nOver all steps and m, the LCN needs {span(sizes['lcn'] / sizes['cnn'], '.2f')} times "
        f"the CNN's data. The exponents are local slopes over m from {span(data['m'], 'g')}, at "
        "one v and one depth. At the third step, the only one here where the laws differ, both "
        "networks fall short of their laws' exponents, and weight sharing shows no effect. The "
        "laws are asymptotic in large v and m, so this does not refute them. The rule on sizes was "
        f"set after this table had been seen.{''.join(missing)}"
    )


CLAIM = Claim(
    name="step_sizes",
    statement="Step ℓ needs m^(2ℓ−1) inputs without weight sharing, and m^(ℓ+1) with it.",
    method=(
        "The CNN and the LCN predict the last token. A search finds the size at which the loss is "
        "halfway down each step. The published laws are v m^(2ℓ−1) / (1 − f) without weight "
        "sharing and, from ℓ = 2 on, v m^(ℓ+1) / (1 − f) with it, where f = m / v. With that last "
        "factor taken out, the 95% interval of each exponent in m must be within 0.5 of its law's, "
        "from the third step on. That decides the claim only with L ≥ 4, v ≥ 32 and m up to 8."
    ),
    settings=Settings(),
    tiny=Settings(v=6, L=1, m=(2, 3), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "weight sharing makes no difference": partial(_alike, which="max"),
        "both networks follow the CNN's law": partial(_alike, which="min"),
    },
    ideal=_following_the_laws,
    draw=draw,
    findings=findings,
    references=(LANGUAGE, SCALING),
    protocol="quick",
)

"""One gradient step, and the CNN's threshold, on grammars with unequal and ambiguous rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.claims.one_step import SENSITIVITY
from rhm_validation.experiments import label, measured, sizes_around, thresholds
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, colour, legend, log_axes, model_text, points
from rhm_validation.prose import span
from rhm_validation.references import DERIVED
from rhm_validation.verdicts import SIGMAS, Verdict, between, decisive, within_error

FAMILIES = (
    rhm.Family("unequal", v=8, m=6, L=3, alpha=1),
    rhm.Family("ambiguous", v=8, m=4, L=3, rho=0.1),
    rhm.Family("ambiguous", v=12, m=6, L=2, rho=0.3),
    rhm.Family("tensor", v=5, L=4, sigma=1),
)


@dataclass(frozen=True)
class Settings:
    families: Sequence[rhm.Family] = FAMILIES
    ratios: Sequence[float] = (0.1, 0.3, 1, 3, 10, 30)
    trials: int = 200
    grammars: int = 3
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    calls, searches, trials = [], [], settings.trials
    for family in settings.families:
        for seed, grammar in seeded_grammars(family, settings.grammars, settings.seed).items():
            searches.append(Search(grammar, sim.Learner(), 1, seed, tolerance=1.3))
            own = {"model": label(family), "seed": seed, "p_star": rhm.p_star(grammar, position=0)}
            for P in sizes_around(grammar, settings.ratios):
                first = settings.seed + trials * len(rows)  # no two points share a trial
                calls.append({"source": grammar, "P": P, "trials": trials, "seed": first})
                rows.append({**own, "P": P, "predicted": rhm.one_step_sensitivity(grammar, P)})
    steps = pd.DataFrame(rows).join(pd.DataFrame(measured(runner, SENSITIVITY, calls, "One step")))
    found = thresholds(runner, searches).assign(seed=[x.seed for x in searches], row="threshold")
    table = pd.concat([steps.assign(row="step"), found], ignore_index=True)
    return table.drop(columns="p_star_asymptotic")


def _plain(data: pd.DataFrame) -> pd.Series:
    """The RHM's curve, at each grammar's own P*."""
    return 1 / (1 + data["P"] / data["p_star"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    steps = data[data["row"] == "step"]
    gap, seen = (steps[x] - _plain(steps) for x in ("predicted", "sensitivity"))
    weights = gap / (gap @ gap)
    name = "measured departure from the RHM's curve, over the predicted one"
    stderr = float(np.linalg.norm(weights * steps["stderr"]))
    yield decisive(within_error(name, 1, weights @ seen, stderr))
    furthest = ((seen - gap) / steps["stderr"]).abs().max(skipna=False)
    yield between("furthest point from its curve, in standard errors", furthest, high=SIGMAS)


def _sensitivities(data: pd.DataFrame, ax: Axes) -> None:
    steps = data[data["row"] == "step"].assign(ratio=lambda x: x["P"] / x["p_star"])
    for k, (model, rows) in enumerate(steps.groupby("model", sort=False)):
        for _, own in rows.groupby("seed"):
            ax.plot(own["ratio"], own["predicted"], color=colour(k), lw=0.6)
        seen = rows["sensitivity"], rows["stderr"]
        points(ax, rows["ratio"], *seen, k, model_text(model), mfc="none")
    x = np.geomspace(steps["ratio"].min(), steps["ratio"].max(), 100)
    ax.plot(x, 1 / (1 + x), "k--", label="the RHM's $1/(1+P/P^*)$")
    ax.plot([], [], color=GREY, lw=0.6, label="each grammar's exact curve")
    log_axes(ax, "$P/P^*$", "sensitivity after one step", log_y=False)
    ax.set_ylim(bottom=0)
    legend(ax)


def _thresholds(data: pd.DataFrame, ax: Axes) -> None:
    panels.thresholds(data[data["row"] == "threshold"], ax, "p_star")
    legend(ax, handles=[ax.lines[-1]], loc="lower right")


def findings(data: pd.DataFrame) -> str:
    steps, found = (data[data["row"] == row] for row in ("step", "threshold"))
    last = steps.groupby(["model", "seed"]).tail(1)
    return (
        f"On {len(found)} grammars, the sensitivity is within "
        f"{(steps['sensitivity'] - steps['predicted']).abs().max():.3f} of its exact curve. At the "
        f"largest size it is still {span(last['sensitivity'], '.2f')}, where the RHM's curve gives "
        f"{_plain(last).max():.2f}. The CNN's thresholds, from one search each, are "
        f"{span(found['threshold'] / found['p_star'])} times the exact P*. The correlation of "
        f"their logarithms is {np.corrcoef(np.log(found[['threshold', 'p_star']].T))[0, 1]:.2f}, "
        "so over this narrow range P* does not say which grammar is harder."
    )


CLAIM = Claim(
    name="layered",
    statement="The one-step network follows its exact curve when rules are unequal or ambiguous.",
    method=(
        "Grammars are drawn with Dirichlet rule probabilities, with rules that two parents share, "
        "and with one transition tensor for all levels. The network is that of one_step, which is "
        "built to follow the correlations. Synonyms of such rules differ in their "
        "correlations, so each grammar's exact sensitivity ends on a floor, where the RHM's "
        "1 / (1 + P/P*) falls to zero. The decisive comparison is the least-squares ratio of the "
        "measured departure from the RHM's curve to the predicted one, which must be 1. No point "
        "may be more than 4 standard errors from its curve. The CNN's threshold is shown beside "
        "each grammar's exact P*, and is not judged. Its error is measured from the best possible."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Family("unequal", v=4, m=2, L=2)], (1, 10), trials=5, grammars=1),
    measure=measure,
    judge=judge,
    rivals={
        "the RHM's curve holds, at each grammar's own P*": lambda data: data.assign(
            sensitivity=_plain(data)
        ),
        "the sensitivity is 5% higher": lambda data: data.assign(
            sensitivity=1.05 * data["sensitivity"]
        ),
    },
    draw=lambda _: Drawing(
        {"one_step": _sensitivities, "thresholds": _thresholds}, columns=2, legend_columns=3
    ),
    findings=findings,
    references=(DERIVED,),
    protocol="quick",
)

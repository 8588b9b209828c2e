"""Five learners' thresholds against the depth, between the bounds on any learner."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.ladder import RUNGS, ladder_table
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.ladder import draw_ladder
from rhm_validation.prose import listed, plus_minus
from rhm_validation.references import DERIVED
from rhm_validation.threshold_laws import exponent, following
from rhm_validation.verdicts import Verdict, between, decisive, interval, skipped

MODEL = rhm.Model(v=8, m=3, L=5)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    rungs: Sequence[str] = tuple(RUNGS)
    own: Mapping[str, sim.Learner] = field(default_factory=dict)
    grammars: int = 6
    seed: int = 2000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    return ladder_table(runner, **vars(settings))


def _measured(data: pd.DataFrame, learner: str) -> pd.DataFrame:
    return data[(data["learner"] == learner) & (data["runs"] > 0)]


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    name = "EM, at the greatest depth: threshold / P*"
    if (em := _measured(data, "em")).empty:
        yield decisive(skipped(name, "EM was not run"))
    else:
        last = em.iloc[-1]
        ratio, error = last[["threshold", "stderr"]] / last["p_star"]
        yield decisive(interval(name, ratio, error, high=0.5, freedom=last["grammars"] - 1))
        yield exponent(em, "prediction").within("EM: exponent in P_pooled", 1, 0.15)
    if len(rows := _measured(data, "cooccurrence")):
        yield exponent(rows, "m**L").within("co-occurrence: exponent in m^L", 0, 0.15)
    least = np.min(data["threshold"] / data["lower"])
    yield between("the least threshold / lower bound", least, low=1)


def findings(data: pd.DataFrame) -> str:
    found = data.dropna(subset="threshold")
    last = found[found["L"] == found["L"].max()].set_index("learner")
    top, em = last.loc["em"], _measured(data, "em")
    fit, others = exponent(em, "prediction"), last["threshold"]
    return (
        f"At L = {top['L']}, P\\* is {top['p_star']:.0f}, and the bounds are {top['lower']:.0f} "
        f"and {top['upper']:.0f}. The CNN needs {others['cnn']:.0f} examples, clustering "
        f"{others['clustering']:.0f}, EM {plus_minus(top['threshold'], top['stderr'], '.0f')} and "
        f"co-occurrence {others['cooccurrence']:.0f}. The last three are told the tree and the "
        "number of symbols. With depth, EM's threshold over P_pooled is "
        f"{listed(em['threshold'] / em['prediction'], '.1f')}, and its exponent in P_pooled is "
        f"{fit} ({fit.misfit}), where following it would give 1. The least of all thresholds is "
        f"{(found['threshold'] / found['lower']).min():.1f} times the lower bound. The lazy kernel "
        "is run only up to L = 3, and has no prediction here, since its theory needs f = 1."
    )


CLAIM = Claim(
    name="ladder",
    statement="P* is no floor: on a deep tree, EM needs less than half of it.",
    method=(
        "Five learners' thresholds are found at each depth, on the same grammars. At the greatest "
        "depth, the 95% interval of EM's must lie below P*/2. If EM follows P_pooled, its exponent "
        "in that size is within 0.15 of 1. Co-occurrence should not depend on the depth, and no "
        "threshold may lie below the lower bound."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=4, m=2, L=2), ("em", "cooccurrence"), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "no learner does with less than P*": following("p_star", "threshold < p_star"),
        "co-occurrence needs n_c m^L": following("p_star", "learner == 'cooccurrence'"),
        "EM needs half of the lower bound": following("lower / 2", "learner == 'em'"),
    },
    draw=lambda _: Drawing({"main": draw_ladder}, columns=2, height=3.8, mosaic=[["main"]]),
    findings=findings,
    references=(DERIVED,),
    protocol="quick",
)

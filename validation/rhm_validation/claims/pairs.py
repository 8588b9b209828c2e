"""Token–token correlation against distance, with noise floors and sampled measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.measure.correlations import sample_covariance
from rhm_simulations.measure.means import mean_of
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.pairs import nearest_pairs
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured
from rhm_validation.plots.drawing import one_panel
from rhm_validation.plots.style import GREY, colour, legend, log_axes, model_text, points
from rhm_validation.prose import span
from rhm_validation.references import LANGUAGE
from rhm_validation.verdicts import Verdict, between, every, skipped, within_error

MODEL = rhm.Model(v=16, m=3, L=6)


def squared_covariance(
    grammar: rhm.Grammar, P: int, first: int, second: int, trials: int
) -> dict[str, Any]:
    seeds = (derive_seed(trial, "pairs", P, first) for trial in range(trials))
    total, stderr = mean_of(
        [(sample_covariance(grammar, P, seed, "token", first, second) ** 2).sum() for seed in seeds]
    )
    return {"total": total, "stderr": stderr}


SQUARED_COVARIANCE = Measurement(
    "rhm_validation.checks.pairs.squared_covariance", squared_covariance
)


@dataclass(frozen=True)
class Settings:
    model: rhm.Model = MODEL
    sizes: Sequence[int] = (1000, 10_000, 100_000)
    trials: int = 100
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    grammar, rows, calls = rhm.Grammar.random(settings.model, settings.seed), [], []
    for level, (first, second) in nearest_pairs(settings.model).items():
        pair = rhm.pair_correlation(grammar, first, second)
        exact = {"signal": pair.signal, "p_star": pair.p_star}
        for P in settings.sizes:
            calls.append(
                {
                    "grammar": grammar,
                    "P": P,
                    "first": first,
                    "second": second,
                    "trials": settings.trials,
                }
            )
            rows.append(
                {
                    "model": label(settings.model),
                    "level": level,
                    "distance": second - first,
                    **exact,
                    "p_star_asymptotic": rhm.pair_p_star_asymptotic(settings.model, level),
                    "P": P,
                    "noise": pair.noise(P),
                }
            )
    return pd.DataFrame(rows).join(
        pd.DataFrame(measured(runner, SQUARED_COVARIANCE, calls, "Pairs"))
    )


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    rows = []
    for row in data.itertuples():
        name = f"distance {row.distance}, P = {row.P:,}: signal plus noise"
        rows.append(within_error(name, row.signal + row.noise, row.total, row.stderr))
    yield from every("squared correlations that miss signal plus noise", rows)
    if data["P"].nunique() > 1:
        name = "furthest distance above the noise: at the largest P, less at the smallest"
        if predicted := _gain_in_reach(data, data["signal"] + data["noise"]):
            yield between(name, _gain_in_reach(data, data["total"]), low=1, prediction=predicted)
        else:
            yield skipped(name, "no distance has its exact threshold between these sizes")


def _gain_in_reach(data: pd.DataFrame, total: pd.Series) -> float:
    """How much further `total` is above twice the noise at the largest P than at the smallest."""
    reach = data["distance"].where(total > 2 * data["noise"], 0).groupby(data["P"]).max()
    return float(reach.iloc[-1] - reach.iloc[0])


def _correlations(data: pd.DataFrame, ax: Axes) -> None:
    exact = data.drop_duplicates("distance")
    distances = exact["distance"]
    ax.plot(distances, exact["signal"], color="black", label="exact signal")
    ax.plot(
        distances, 1 / exact["p_star_asymptotic"], color="black", ls="--", label="leading order"
    )
    for k, (P, rows) in enumerate(data.groupby("P")):
        ax.plot(rows["distance"], rows["noise"], color=colour(k), ls="--", lw=0.8)
        name = f"sampled, $P$ = {P:,}"
        points(ax, rows["distance"], rows["total"], rows["stderr"], k, name, mfc="none")
    ax.plot([], [], color=GREY, ls="--", lw=0.8, label="exact noise floors")
    log_axes(ax, "distance between the tokens", r"squared correlation $\sum C^2$")
    ax.set_xticks(distances, map(str, distances))
    ax.set_title(f"one grammar of {model_text(data['model'].iloc[0])}")
    legend(ax, below=True, columns=2)


def findings(data: pd.DataFrame) -> str:
    furthest = ((data["total"] - data["signal"] - data["noise"]) / data["stderr"]).abs().max()
    return (
        "The squared sample covariance follows the exact signal until it meets the noise floor, so "
        f"a larger training set sees further. All {len(data)} points are within {furthest:.1f} "
        "standard errors of signal plus noise. This one grammar's thresholds are "
        f"{span(data['p_star'] / data['p_star_asymptotic'])} times the leading-order law."
    )


CLAIM = Claim(
    name="pairs",
    statement="The sampled correlation of two tokens is their exact signal plus the exact noise.",
    method=(
        "For one grammar, the last token is paired with the nearest token that it meets at each "
        "level. The squared sample covariance of really sampled inputs is the exact signal plus "
        "the exact noise. The noise falls as 1/P, so a larger set should see further."
    ),
    settings=Settings(),
    tiny=Settings(model=rhm.Model(v=6, m=2, L=3), sizes=(100,), trials=5),
    measure=measure,
    judge=judge,
    rivals={
        "each grammar's signal is that of the leading-order law": lambda data: data.assign(
            total=1 / data["p_star_asymptotic"] + data["noise"]
        ),
        "only neighbours are correlated": lambda data: data.assign(
            total=data["total"].where(data["distance"] == 1, data["noise"])
        ),
        "there is no noise floor": lambda data: data.assign(total=data["signal"]),
    },
    draw=one_panel(_correlations, height=3.3),
    references=(LANGUAGE,),
    findings=findings,
)

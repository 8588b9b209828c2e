"""The locally connected network beside the CNN, and beside published thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.fits import Line, power_law
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import legend, log_axes, points
from rhm_validation.prose import plus_minus, span
from rhm_validation.references import DERIVED, SPARSE
from rhm_validation.verdicts import Verdict, between

MODELS = (
    *(rhm.Model(v=9, m=3, L=L, n_classes=6) for L in (3, 4, 5)),
    *(rhm.Model(v=9, m=3, s=s, L=L, n_classes=6) for s, L in ((3, 3), (4, 3), (3, 4))),
)
PUBLISHED = {
    2: {4: 136, 6: 672, 8: 1592, 10: 3110},
    3: {4: 1160, 6: 5886, 8: 18_608, 10: 31_120},
}
"""{L: {v: threshold}} of Tomasini and Wyart's LCN, for n_c = m = v, s = 2 and an error of 0.1.

Their notebook scale_P_TASK-LCN prints sizes per class, which are multiplied here by n_c.
"""


@dataclass(frozen=True)
class Settings:
    series: Sequence[rhm.Model] = MODELS
    published_v: Sequence[int] = (4, 6, 8, 10)
    published_L: Sequence[int] = (2, 3)
    grammars: int = 5
    seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    def search(model: rhm.Model, name: str, level: float = 0.1) -> Search:
        return Search(model, sim.Learner(name), settings.grammars, settings.seed, level, 1.2)

    searches = [search(x, name) for x in settings.series for name in ("cnn", "lcn")]
    published = [np.nan] * len(searches)
    for L in settings.published_L:
        for v in settings.published_v:
            searches.append(search(rhm.Model(v=v, m=v, L=L), "lcn", 0.1 / (1 - 1 / v)))
            published.append(PUBLISHED.get(L, {}).get(v, np.nan))
    table = thresholds(runner, searches).assign(published=published)
    own = table.index < 2 * len(settings.series)
    return table.assign(positions=table["s"] ** (table["L"] - 1), own=own)


def _exponents(data: pd.DataFrame) -> dict[str, Line]:
    """In the number of positions: of each learner's threshold / P*, and of their ratio."""
    rows = data[data["own"]].assign(ratio=data["threshold"] / data["p_star"])
    ratios = rows.pivot(index=["positions", "model"], columns="learner", values="ratio")
    ratios["both"] = ratios["lcn"] / ratios["cnn"]
    positions = ratios.index.get_level_values("positions")
    return {name: power_law(positions, ratios[name]) for name in ratios}


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    fits = _exponents(data)
    for key, name, expected in (
        ("cnn", "the CNN's threshold / P*", -0.5),
        ("lcn", "the LCN's threshold / P*", 0),
        ("both", "the LCN's threshold over the CNN's", 0.5),
    ):
        slope, error = fits[key].slope, fits[key].slope_error
        name = f"exponent in the positions of {name}"
        yield between(
            name, slope, expected - 0.2, expected + 0.2, prediction=expected, stderr=error
        )
    for x in data.dropna(subset="published").itertuples():
        name, ratio = (
            f"{x.model}: the LCN's threshold over the published one",
            x.threshold / x.published,
        )
        yield between(name, ratio, 0.5, 2, prediction=1, stderr=x.stderr / x.published)


def _positions(data: pd.DataFrame, ax: Axes) -> None:
    for k, (name, rows) in enumerate(data[data["own"]].groupby("learner")):
        ratio, error = (rows[x] / rows["p_star"] for x in ("threshold", "stderr"))
        points(ax, rows["positions"], ratio, error, k, name.upper())
        slope, ends = -0.5 * (name == "cnn"), rows["positions"].agg(["min", "max"])
        factor = np.exp(np.log(ratio / rows["positions"] ** slope).mean())
        ax.plot(
            ends,
            factor * ends**slope,
            color=f"C{k}",
            label=f"slope {'−1/2' if slope else 0}, height fitted",
        )
    log_axes(ax, "patch positions $s^{L-1}$", "threshold / $P^*$")
    legend(ax)


def _published(data: pd.DataFrame, ax: Axes) -> None:
    for k, (L, rows) in enumerate(data[~data["own"]].groupby("L"), 2):
        points(ax, rows["v"], rows["threshold"], rows["stderr"], k, f"our LCN, $L$ = {L:g}", ls=":")
        points(ax, rows["v"], rows["published"], None, k, "published", mfc="none", ms=6)
    log_axes(ax, "$v = m = n_c$", "size at a test error of 0.1")
    legend(ax)


def findings(data: pd.DataFrame) -> str:
    fits = {k: plus_minus(x.slope, x.slope_error) for k, x in _exponents(data).items()}
    ratios = (data["threshold"] / data["published"]).dropna()
    return (
        f"The exponent of threshold / P* in the number of positions is {fits['cnn']} for the CNN "
        f"and {fits['lcn']} for the LCN, so that of their ratio is {fits['both']}. Our LCN's "
        f"thresholds are from {span(ratios, '.2f')} times the published ones, which come from "
        "coarse grids of sizes and another training protocol."
    )


CLAIM = Claim(
    name="weight_sharing",
    statement="The CNN's gain from positions comes from weight sharing: the LCN lacks it.",
    method=(
        "The locally connected network (LCN) is the CNN with its own filters at each position, so "
        "it cannot pool positions. Both are trained on the same data as s and L vary. In the "
        "number of positions, threshold / P* must have the exponent −1/2 for the CNN and 0 for "
        "the LCN, each to within 0.2. The LCN must also be within a factor 2 of the thresholds "
        "that Tomasini and Wyart's notebooks print."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Model(v=4, m=2, s=s, L=3) for s in (2, 3)], (4,), (2,), 2),
    measure=measure,
    judge=judge,
    rivals={
        "the LCN gains as the CNN does": lambda data: data.assign(
            threshold=data["threshold"].mask(
                data["own"], 6 * data["p_star"] / data["positions"] ** 0.5
            )
        ),
        "our LCN needs ten times the published sizes": lambda data: data.assign(
            threshold=data["threshold"].where(data["own"], 10 * data["published"])
        ),
    },
    draw=lambda _: Drawing(
        {"positions": _positions, "published": _published}, columns=2, height=2.4
    ),
    findings=findings,
    references=(DERIVED, SPARSE),
    protocol="quick",
)

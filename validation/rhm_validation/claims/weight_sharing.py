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
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import legend
from rhm_validation.prose import markdown_table, span
from rhm_validation.references import DERIVED, SPARSE
from rhm_validation.threshold_laws import (
    alone,
    draw_thresholds,
    following,
    overall,
    threshold_grid,
)
from rhm_validation.verdicts import Verdict, between, every

MODELS = tuple(
    rhm.Model(v=8, m=3, s=s, L=L, n_classes=4)
    for s, L in ((2, 3), (2, 4), (2, 5), (3, 3), (4, 3), (6, 3))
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
    grammars: int = 10
    seed: int = 1000
    published_grammars: int = 5


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cnn, lcn, seed = sim.Learner(), sim.Learner("lcn"), settings.seed
    own = threshold_grid(
        runner, settings.series, [cnn, lcn], grammars=settings.grammars, seed=seed, tolerance=1.5
    )
    sizes = [(v, L) for L in settings.published_L for v in settings.published_v]
    count, published = settings.published_grammars, [PUBLISHED.get(L, {}).get(v) for v, L in sizes]
    searches = [
        Search(rhm.Model(v=v, m=v, L=L), lcn, count, seed, 0.1 / (1 - 1 / v), 1.2) for v, L in sizes
    ]
    theirs = thresholds(runner, searches).assign(
        grammars=count, published=np.array(published, float)
    )
    table = pd.concat([own.assign(own=True), theirs.assign(own=False)], ignore_index=True)
    return table.assign(positions=table["s"] ** (table["L"] - 1))


def _gains(data: pd.DataFrame) -> pd.DataFrame:
    """The LCN's threshold in units of the CNN's, along the series in L and the series in s."""
    cnn, lcn = (data.query(f"own and learner == '{x}'").set_index("model") for x in ("cnn", "lcn"))
    gain = lcn["threshold"] / cnn["threshold"]
    noise = np.hypot(*(x["stderr"] / x["threshold"] for x in (cnn, lcn)))
    rows = lcn.assign(threshold=gain, stderr=gain * noise, at_least=np.nan)
    return pd.concat([alone(rows, size).assign(varied=size) for size in "Ls"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    name = "exponent in the positions of the LCN's threshold over the CNN's"
    rows = [
        overall(rows, "positions").within(f"{size} varies: {name}", 0.5, 0.2)
        for size, rows in _gains(data).groupby("varied")
    ]
    yield from every("series in which the gain is not the root of the positions", rows)
    for x in data.dropna(subset="published").itertuples():
        name = f"{x.model}: the LCN's threshold over the published one"
        yield between(name, x.threshold / x.published, 0.5, 2, stderr=x.stderr / x.published)


def _positions(data: pd.DataFrame, ax: Axes) -> None:
    labels = "patch positions $s^{L-1}$", "LCN's threshold / CNN's"
    draw_thresholds(
        _gains(data), ax, "positions", labels, by="varied", name="${}$ varies", fit=True
    )
    ax.set_ylim(top=1.5 * ax.get_ylim()[1])  # room for the legend
    legend(ax, loc="upper left")


def _published(data: pd.DataFrame, ax: Axes) -> None:
    rows, labels = data[~data["own"]], ("$v = m = n_c$", "our LCN's threshold / published")
    ax.axhline(1, color="black", lw=0.8)
    draw_thresholds(rows, ax, "v", labels, over="published", by="L", name="$L$ = {}", ls=":")


def findings(data: pd.DataFrame) -> str:
    own, rows = data[data["own"]], []
    for size, gains in _gains(data).groupby("varied"):
        series = (alone(own[own["learner"] == x], size) for x in ("cnn", "lcn"))
        fits = [
            *(overall(x, "positions", over="p_star") for x in series),
            overall(gains, "positions"),
        ]
        rows.append([f"{size} = {span(gains[size], 'g')}", *map(str, fits)])
    return f"""\
{markdown_table(["Exponent in the positions", "CNN / P*", "LCN / P*", "LCN / CNN"], rows)}

Sharing weights gains about the root of the positions that depth adds, and little from those that
longer tuples add. There the LCN's threshold falls too, though it cannot pool positions. Our LCN's
thresholds are from {span(data.eval("threshold / published").dropna(), ".2f")} times the published
ones, which come from coarse grids of sizes and another training protocol."""


CLAIM = Claim(
    name="weight_sharing",
    statement="Weight sharing divides the threshold by the root of the number of positions.",
    method=(
        "The locally connected network (LCN) is the CNN with its own filters at each position, so "
        "it cannot pool positions. Both are trained on the same grammars. The positions grow with "
        "L in one series and with s in another. In both, the LCN's threshold over the CNN's must "
        "have an exponent within 0.2 of 1/2 from end to end. The LCN is also compared with the "
        "thresholds that Tomasini and Wyart's notebooks print."
    ),
    settings=Settings(),
    tiny=Settings([rhm.Model(v=4, m=2, s=s, L=3) for s in (2, 3)], (4,), (2,), 2, 0, 2),
    measure=measure,
    judge=judge,
    ideal=following("3 * p_star / positions**(0.5 * (learner == 'cnn'))", "own"),
    rivals={
        "sharing weights saves only a constant factor": following("3 * p_star", "own"),
        "our LCN needs ten times the published sizes": following("10 * published", "not own"),
    },
    draw=lambda _: Drawing(
        {"positions": _positions, "published": _published}, columns=2, height=2.4
    ),
    findings=findings,
    references=(DERIVED, SPARSE),
    protocol="quick",
)

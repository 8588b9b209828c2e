"""How thresholds grow with the sparsity, with and without weight sharing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import mean_of
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import thresholds
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import legend, log_axes, points
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.references import DERIVED, SPARSE
from rhm_validation.verdicts import Verdict, between, decisive


@dataclass(frozen=True)
class Settings:
    v: int = 6
    m: int = 3
    n_classes: int = 4
    r: Sequence[int] = (1, 2, 3)
    grammars: int = 5
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    searches, rows = [], []
    for name, s, L, r in product(("cnn", "lcn"), (2, 3), (2, 3), settings.r):
        model = rhm.Model(settings.v, settings.m, s, L, settings.n_classes, sparsity=r - 1)
        learner = sim.Learner(name, replace=True, test_size=2000)
        summed = rhm.p_star(model, position="summed")
        start = summed if name == "cnn" else rhm.p_star(model, unit="token")
        for seed in range(settings.seed, settings.seed + settings.grammars):
            searches.append(Search(model, learner, 1, seed, tolerance=1.5, start=start))
            rows.append({"r": r, "seed": seed, "p_star_summed": summed})
    found = thresholds(runner, searches).drop(columns=["p_star_asymptotic", "stderr"])
    return found.join(pd.DataFrame(rows))


def _exponents(data: pd.DataFrame) -> pd.DataFrame:
    """In r, with a row for each seed and a column for each (learner, s, L)."""
    logs = np.log(data.pivot(index=["learner", "s", "L", "seed"], columns="r", values="threshold"))
    x = np.log(logs.columns.to_numpy(float))
    return (logs @ ((x - x.mean()) / x.var() / len(x))).unstack(["learner", "s", "L"])


def judge(data: pd.DataFrame) -> list[Verdict]:
    cnn, lcn = (_exponents(data)[name] for name in ("cnn", "lcn"))
    by_depth, rows = lcn.swaplevel(axis=1), []
    for name, values, expected in (
        ("the CNN's exponent in r at s = 3, less that at s = 2", cnn[3] - cnn[2], 1),
        ("the CNN's exponent in r, less s", cnn - cnn.columns.get_level_values("s"), 0),
        ("the LCN's exponent in r at L = 3, less that at L = 2", by_depth[3] - by_depth[2], 1),
        ("the LCN's exponent in r, less L", lcn - lcn.columns.get_level_values("L"), 0),
    ):
        value, stderr = mean_of(values.mean(axis=1, skipna=False))
        limits = expected - 0.4, expected + 0.4
        rows.append(between(name, value, *limits, prediction=expected, stderr=stderr))
    return [decisive(rows[0]), *rows[1:]]


def following(data: pd.DataFrame, cnn: str = "s", lcn: str = "L") -> pd.DataFrame:
    """The table if each learner's exponent in r were this expression of s and L."""
    powers = np.where(data["learner"] == "cnn", data.eval(cnn), data.eval(lcn))
    return data.assign(threshold=100.0 * data["r"] ** powers)


def _growth(data: pd.DataFrame, ax: Axes, *, learner: str) -> None:
    """Each grammar's threshold over its own at the least r, averaged in the logarithm."""
    for k, ((s, L), rows) in enumerate(data[data["learner"] == learner].groupby(["s", "L"])):
        logs = np.log(rows.pivot(index="seed", columns="r", values="threshold"))
        logs = logs.sub(logs.iloc[:, 0], axis=0)
        r, growth = logs.columns.to_numpy(float), np.exp(logs.mean(skipna=False))
        beside, error = r[1:] * 1.016 ** (k - 1.5), growth * logs.sem()
        points(ax, beside, growth.iloc[1:], error.iloc[1:], k, f"$s$ = {s}, $L$ = {L}")
    for power, style in ((2, "-"), (3, "--")):
        ax.plot(r, (r / r[0]) ** power, color="black", ls=style, label=f"$r^{power}$", zorder=1)
    log_axes(ax, "places for each child $r$", f"threshold / that at $r$ = {r[0]:g}")
    ax.set_xticks(r, [f"{x:g}" for x in r])
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_title(learner.upper())
    legend(ax)


def draw(data: pd.DataFrame) -> Drawing:
    panels = {name: partial(_growth, learner=name) for name in ("cnn", "lcn")}
    return Drawing(panels, columns=2, legend_columns=6)


def findings(data: pd.DataFrame) -> str:
    exponents = _exponents(data)
    cnn, rows = exponents["cnn"], []
    for s, L in cnn:
        cells = (plus_minus(*mean_of(exponents[name, s, L])) for name in ("cnn", "lcn"))
        rows.append([str(s), str(L), *cells])
    laws = {"r²": 2, **{f"r^{x}": cnn.columns.get_level_values(x).to_numpy() for x in "sL"}}
    miss = {name: ((cnn.mean() - law) ** 2).mean() ** 0.5 for name, law in laws.items()}
    by_depth = cnn.swaplevel(axis=1)
    rise = plus_minus(*mean_of((by_depth[3] - by_depth[2]).mean(axis=1)))
    return (
        "The law r^s loses, so it does not explain the published fit. The CNN's four exponents "
        f"miss r² by {miss['r²']:.2f} (rms), r^L by {miss['r^L']:.2f} and r^s by "
        f"{miss['r^s']:.2f}. The published r² is the closest, but it is not exact either: the "
        f"exponent rises by {rise} from L = 2 to 3. The LCN's exponent rises with L about as r^L "
        "says, but lies above L. These are fits to three small values of r, for one v, m and n_c, "
        "with standard errors over grammars:\n\n"
    ) + markdown_table(["s", "L", "The CNN's exponent in r", "The LCN's"], rows)


CLAIM = Claim(
    name="sparse",
    statement="The CNN's threshold grows faster with sparsity at larger s, as the law r^s says.",
    method=(
        "The sparse RHM puts each child in one of r = s₀ + 1 places. The exact P* of patch counts "
        "summed over all windows grows as r^s, and that of one token as r^L. The published fits "
        "are r² for the CNN and r^L for the locally connected network (LCN). Both networks are "
        "trained at s = 2 and 3 and L = 2 and 3, at their default width, which grows with r. "
        "Inputs are drawn with replacement at every r. An exponent is fitted for each grammar. "
        "The decisive comparison is the CNN's exponent at s = 3 less that at s = 2, which is 1 "
        "for r^s and 0 for both r² and r^L. Each comparison is a mean over the shapes, and must "
        "be within 0.4 of its prediction. In the figure, points of one r are set a little apart."
    ),
    settings=Settings(),
    tiny=Settings(v=3, m=1, n_classes=2, r=(1, 2), grammars=1),
    measure=measure,
    judge=judge,
    rivals={
        "the CNN's threshold grows as r², as published": partial(following, cnn="2"),
        "it grows as r^L": partial(following, cnn="L"),
        "the LCN's grows as one patch's P* does": partial(following, lcn="L - 1 + s"),
    },
    ideal=following,
    draw=draw,
    findings=findings,
    references=(DERIVED, SPARSE),
    protocol="quick",
)

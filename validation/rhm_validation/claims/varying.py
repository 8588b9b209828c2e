"""Rules of two lengths: signal and noise, a network's threshold, and the published law."""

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
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.ends import varying_law
from rhm_theory.grammars.sources import seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.claims.crossing import SIGNAL_AND_NOISE, measured_crossing
from rhm_validation.experiments import label, measured, thresholds
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import Drawing, Panel
from rhm_validation.plots.style import GREY, legend, log_axes, model_text, points
from rhm_validation.prose import listed, span
from rhm_validation.references import DERIVED, PARSING
from rhm_validation.verdicts import Verdict, every, within_error

FAMILIES = tuple(
    rhm.Family("varying", v=v, m2=m2, m3=m3, L=L)
    for v, m2, m3, L in (
        *((4, 1, 2, 2), (6, 2, 4, 2), (8, 2, 8, 2), (12, 3, 6, 2)),
        *((4, 1, 1, 3), (6, 1, 2, 3)),
    )
)
LARGER = tuple(
    rhm.Family("varying", v=v, m2=v // 4, m3=v * v // 4, L=L)
    for L, v in product((2, 3, 4), (4, 8, 16, 32))
)
_WINDOWS = (2, 3)
_OF_A_SEARCH = ["threshold", "at_least", "runs", "unconverged", "note", "reason"]


@dataclass(frozen=True)
class Settings:
    families: Sequence[rhm.Family] = FAMILIES
    ratios: Sequence[float] = (0.3, 1, 3, 10)
    trials: int = 100
    grammars: int = 2
    law_families: Sequence[rhm.Family] = LARGER
    law_grammars: int = 5
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    calls, searches, searched = [], [], []
    mlp = sim.Learner("mlp", test_size=1000)
    for family in settings.families:
        for seed, grammar in seeded_grammars(family, settings.grammars, settings.seed).items():
            for own in _windows(family, grammar, seed):
                for P in sorted({max(10, round(x * own["p_star"])) for x in settings.ratios}):
                    first = settings.seed + settings.trials * len(rows)  # no trial is shared
                    sample = {"P": P, "trials": settings.trials, "seed": first}
                    calls.append({"source": grammar, "window": own["window"], **sample})
                    rows.append({**own, "P": P})
            searches.append(Search(grammar, mlp, 1, seed, tolerance=1.5, start=8 * own["p_star"]))
            searched.append(own)
    sampled = pd.DataFrame(rows).join(
        pd.DataFrame(measured(runner, SIGNAL_AND_NOISE, calls, "Ends"))
    )
    found = thresholds(runner, searches)[_OF_A_SEARCH]
    exact = [
        {**own, "v": family["v"], "L": family.L}
        for family in settings.law_families
        for seed, grammar in seeded_grammars(family, settings.law_grammars, settings.seed).items()
        for own in _windows(family, grammar, seed)
    ]
    parts = {
        "correlation": sampled,
        "threshold": pd.DataFrame(searched).join(found),
        "law": pd.DataFrame(exact),
    }
    return pd.concat([x.assign(row=name) for name, x in parts.items()], ignore_index=True)


def _windows(family: rhm.Family, grammar: Any, seed: int) -> Iterator[dict[str, Any]]:
    """The exact P* of each window at the left end, beside the published law."""
    for window in _WINDOWS:
        exact = {"p_star": rhm.p_star(grammar, position=0, window=window)}
        yield {
            "model": label(family),
            "seed": seed,
            "window": window,
            **exact,
            "law": varying_law(family),
        }


def _crossings(data: pd.DataFrame) -> pd.DataFrame:
    cases = data[data["row"] == "correlation"].groupby(["model", "seed", "window"], sort=False)
    rows = [(*key, x["p_star"].iloc[0], *measured_crossing(x)) for key, x in cases]
    return pd.DataFrame(rows, columns=["model", "seed", "window", "p_star", "crossing", "stderr"])


def judge(data: pd.DataFrame) -> list[Verdict]:
    rows = [
        within_error(f"{x.model}, seed {x.seed}: {x.window} tokens", x.p_star, x.crossing, x.stderr)
        for x in _crossings(data).itertuples()
    ]
    return every("crossings that miss the exact P*", rows)


def _at_the_law(data: pd.DataFrame) -> pd.DataFrame:
    """The signals if they met the noise at the law, with the best factor for each window."""
    logs = np.log(data["p_star"] / data["law"]).where(data["row"] == "correlation")
    shift = np.exp(logs - logs.groupby(data["window"]).transform("mean"))
    return data.assign(signal=data["signal"] * shift, signal_stderr=data["signal_stderr"] * shift)


def _ratios(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, own) in enumerate(_crossings(data).groupby("model", sort=False)):
        for window, rows in own.groupby("window"):
            name, look = (None, {"mfc": "none"}) if window == 2 else (_short(model), {})
            ratio, error = (rows[x] / rows["p_star"] for x in ("crossing", "stderr"))
            points(ax, rows["p_star"], ratio, error, k, name, **look)
    ax.plot([], [], "o", color=GREY, mfc="none", label="open: 2 tokens; filled: 3")
    ax.axhline(1, color="black", zorder=0)
    log_axes(ax, "exact $P^*$", "crossing / exact $P^*$", log_y=False)
    legend(ax)


def _short(model: str) -> str:
    return model_text(model.removeprefix("varying, ").removesuffix(", p2=0.5"))


def _thresholds(data: pd.DataFrame, ax: Axes) -> None:
    panels.thresholds(data[data["row"] == "threshold"].assign(stderr=np.nan), ax, "p_star")
    ax.set(xlabel="exact $P^*$ of 3 tokens", ylabel="the perceptron's threshold")
    legend(ax, handles=[ax.lines[-1]], loc="lower right")


def _over_the_law(data: pd.DataFrame, window: int) -> pd.DataFrame:
    """The mean and the standard error over grammars of ln(P* / law), by L and v."""
    rows = data[(data["row"] == "law") & (data["window"] == window)]
    return np.log(rows["p_star"] / rows["law"]).groupby([rows["L"], rows["v"]]).agg(["mean", "sem"])


def _law(data: pd.DataFrame, ax: Axes, *, window: int) -> None:
    for k, (L, rows) in enumerate(_over_the_law(data, window).groupby("L")):
        v, ratio = rows.index.get_level_values("v"), np.exp(rows["mean"])
        look = {"ls": ":", "color": str(0.25 * (k % 3))}
        points(ax, v * 1.03 ** (k - 1), ratio, ratio * rows["sem"], k + 6, f"$L$ = {L:g}", **look)
    log_axes(ax, "symbols $v$", "exact $P^*$ / published law")
    ax.set_xticks(v, [f"{x:g}" for x in v])
    ax.set_title(f"{window} tokens")
    legend(ax, columns=3, loc="upper right" if window == 2 else "lower right")


def draw(data: pd.DataFrame) -> Drawing:
    laws = {f"window_{k}": partial(_law, window=k) for k in _WINDOWS}
    shown: dict[str, Panel] = {"crossings": _ratios, "thresholds": _thresholds, **laws}
    return Drawing(shown, columns=2, height=2.4, legend_columns=4)


def findings(data: pd.DataFrame) -> str:
    found, sampled = data[data["row"] == "threshold"], _crossings(data)
    furthest = ((sampled["crossing"] - sampled["p_star"]) / sampled["stderr"]).abs().max()
    pairs, triples = (np.exp(_over_the_law(data, k)["mean"]).unstack() for k in _WINDOWS)
    *_, less, most = pairs.columns
    return (
        f"All {len(sampled)} crossings are within {furthest:.1f} standard errors of the exact P*. "
        f"The perceptron's thresholds, from one search each, are "
        f"{span(found['threshold'] / found['p_star'], '.0f')} times the P* of 3 tokens, and "
        f"{span(found['threshold'] / found['law'], '.0f')} times the published law, so neither "
        "predicts this network, which is not built for the tree.\n\n"
        "The exact P* of 3 tokens has the law's power of v, and parts from it with depth. At "
        f"v = {most:g} and L = {listed(triples.index, 'g')} it is {listed(triples[most], '.2f')} "
        "times the law, which is a factor of 2 for each level. That of 2 tokens also has one power "
        f"of v fewer: from v = {less:g} to {most:g} its ratio to the law falls by a factor of "
        f"{span(pairs[less] / pairs[most])}. These are windows at one end of the string, so this "
        "does not test the law for the learners for which it was proposed."
    )


CLAIM = Claim(
    name="varying",
    statement="With rules of two lengths, sampled correlations meet their noise at the exact P*.",
    method=(
        "Each symbol of the varying tree has m₂ pairs and m₃ triples. The class is correlated with "
        "the first 2 and the first 3 tokens of really sampled strings. For each grammar and "
        "window, a power law fitted to the noise must meet the measured signal at the exact P*. "
        "The rest is shown and not judged. A multilayer perceptron is trained on the same "
        "grammars, and its error is measured from the best possible. The exact P* is put beside "
        "the published law, (p₂²/2)^(1−L) v m₃ m₂^(L−1), at m₂ = v/4, m₃ = v²/4 and p₂ = 1/2."
    ),
    settings=Settings(),
    tiny=Settings(FAMILIES[:1], (1, 3), 5, 1, LARGER[:1], 2),
    measure=measure,
    judge=judge,
    rivals={"they meet at a fixed multiple of the published law": _at_the_law},
    draw=draw,
    findings=findings,
    references=(DERIVED, PARSING),
    protocol="quick",
)

"""The sensitivity to WordNet's synonyms of a network trained on film reviews."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rhm_simulations.measure.means import Measured, mean_of, ratio_of_means
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.support.inputs import InputError, whole_number
from rhm_theory.support.storage import PathLike
from rhm_validation.claim import Claim, MissingData
from rhm_validation.experiments import measured
from rhm_validation.plots.drawing import Drawing, Panel
from rhm_validation.plots.style import GREY, P_AXIS, legend, log_axes, points
from rhm_validation.prose import plus_minus
from rhm_validation.references import RHM
from rhm_validation.text.corpus import DOWNLOAD, read_corpus
from rhm_validation.verdicts import Verdict, between, decisive, interval, positive

_TRAININGS = {"true": "true labels", "shuffled": "shuffled labels", "untrained": "untrained"}
_VARIANTS = {
    "all": "all swaps",
    "seen": "only words seen in training",
    "polarity": "controls of like polarity",
}
_LOWERED = 0.8
_DETAILS = """\
The network averages word vectors of 32 numbers, has a ReLU layer of width 64 and one logit, and is
trained by Adam to a loss of 0.05. Two words are synonyms if each occurs at least five times and
WordNet gives both the same commonest sense. A pair is swapped in at most four sentences, so that
common words do not decide the result. Controls are drawn from the words that have synonyms, within
a factor 1.5 of the synonym's frequency, and a pair with no control is left out. An unseen word
keeps its random vector, so one panel uses only words seen in training. The standard error joins
that over seeds to that over sets of synonyms, and so errs on the large side."""


def trained(folder: str, digest: str, sizes: Sequence[int], seed: int) -> dict[str, Any]:
    """`digest` is here to be part of the key, so that results are not reused for other files."""
    from rhm_validation.text.experiment import one_split  # loads torch

    return {"rows": list(one_split(read_corpus(folder), sizes, seed))}


TRAINED = Measurement("real_text.trained", trained)


@dataclass(frozen=True)
class Settings:
    nltk_data: PathLike | None = None
    sizes: Sequence[int] = (100, 300, 1000, 3000, 9000)
    seeds: int = 20
    seed: int = 0


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    folder = settings.nltk_data or os.environ.get("NLTK_DATA")
    if not folder:
        raise MissingData(
            "real_text needs NLTK's data folder. Name it in the environment variable NLTK_DATA, "
            f"or as nltk_data= in Python. To fill one: {DOWNLOAD}"
        )
    corpus, seeds = read_corpus(folder), whole_number("seeds", settings.seeds, 2)
    sizes = sorted({whole_number("P", P, 2, len(corpus.labels) - 1) for P in settings.sizes})
    if len(sizes) < 2:
        raise InputError("real_text compares training sizes. Give at least two different sizes.")
    shared = {"folder": os.fspath(folder), "digest": corpus.digest, "sizes": sizes}
    calls = [shared | {"seed": settings.seed + k} for k in range(seeds)]
    results = measured(runner, TRAINED, calls, "Real text")
    runs = pd.DataFrame([row for result in results for row in result["rows"]])
    keys = ["P", "training", "variant", "layer"]
    return pd.DataFrame(
        dict(zip(keys, key, strict=True)) | _summary(rows) for key, rows in runs.groupby(keys)
    )


def _summary(runs: pd.DataFrame) -> dict[str, float]:
    """Every seed has the same words, so the error over seeds is joined to that over synsets."""
    columns = ["synonym", "control"]
    sums = runs[["synset", *columns]].explode(["synset", *columns]).dropna().astype(float)
    by_seed, by_synset = sums.groupby(level=0).sum(), sums.groupby("synset").sum()
    over_seeds, over_synsets = (
        ratio_of_means(x["synonym"], x["control"]) if len(x) else Measured(math.nan, math.nan)
        for x in (by_seed, by_synset)
    )
    error = mean_of(runs["error"])
    return {
        "sensitivity": over_seeds.value,
        "stderr": math.hypot(over_seeds.stderr, over_synsets.stderr),
        "error": error.value,
        "error_stderr": error.stderr,
        "swaps": runs["swaps"].mean(),
        "synsets": len(by_synset),
        "converged": runs["converged"].sum(),
        "runs": len(runs),
    }


def _curve(
    data: pd.DataFrame, training: str = "true", variant: str = "all", layer: str = "output"
) -> pd.DataFrame:
    chosen = (data[["training", "variant", "layer"]] == [training, variant, layer]).all(axis=1)
    return data[chosen].sort_values("P")


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    def lowered(variant: str) -> Verdict:
        last = _curve(data, variant=variant).iloc[-1]
        name = f"{_VARIANTS[variant]}: the output's S at the largest P"
        found = last["sensitivity"], last["stderr"]
        return interval(name, *found, high=_LOWERED, freedom=last["runs"] - 1)

    yield decisive(lowered("polarity"))
    yield lowered("all")
    yield between("runs that did not converge", (data["runs"] - data["converged"]).max(), 0, 0)
    first, last = _curve(data).iloc[0], _curve(data).iloc[-1]
    yield positive(
        "test error: smallest P less largest P",
        first["error"] - last["error"],
        math.hypot(first["error_stderr"], last["error_stderr"]),
    )
    for name in ("shuffled", "untrained"):
        other = _curve(data, name).iloc[-1]
        yield positive(
            f"all swaps, at the largest P: S ({_TRAININGS[name]}) less S (true labels)",
            other["sensitivity"] - last["sensitivity"],
            math.hypot(other["stderr"], last["stderr"]),
        )


def _sensitivity(data: pd.DataFrame, ax: Axes, *, variant: str) -> None:
    for k, (training, name) in enumerate(_TRAININGS.items()):
        rows = _curve(data, training, variant)
        points(
            ax, rows["P"] * 1.15 ** (k - 1), rows["sensitivity"], rows["stderr"], k, name, ls=":"
        )
    ax.axhline(1, color=GREY, lw=0.5, zorder=0)
    log_axes(ax, P_AXIS, "output sensitivity $S$", log_y=False)
    ax.set(title=_VARIANTS[variant], ylim=(0, max(1.4, ax.get_ylim()[1])))
    legend(ax)


def _error(data: pd.DataFrame, ax: Axes) -> None:
    for k, (training, name) in enumerate(_TRAININGS.items()):
        rows = _curve(data, training)
        points(
            ax, rows["P"] * 1.15 ** (k - 1), rows["error"], rows["error_stderr"], k, name, ls=":"
        )
    log_axes(ax, P_AXIS, "test error", log_y=False)
    ax.set_ylim(0, max(0.6, ax.get_ylim()[1]))
    legend(ax)


def draw(data: pd.DataFrame) -> Drawing:
    panels: dict[str, Panel] = {
        name: _error if name == "error" else partial(_sensitivity, variant=name)
        for name in ("all", "error", "seen", "polarity")
    }
    return Drawing(panels, columns=2, height=2.1, legend_columns=3)


def _with(data: pd.DataFrame, rows: pd.Series, value: float) -> pd.DataFrame:
    """A table with S close to `value` in `rows`."""
    return data.assign(sensitivity=data["sensitivity"].mask(rows, value + data["stderr"] / 100))


def findings(data: pd.DataFrame) -> str:
    def quoted(row: pd.Series) -> str:
        return plus_minus(row["sensitivity"], row["stderr"])

    first, last = _curve(data).iloc[0], _curve(data).iloc[-1]
    shuffled, untrained = (_curve(data, name).iloc[-1] for name in ("shuffled", "untrained"))
    alike = _curve(data, variant="polarity").iloc[-1]
    return (
        f"Against controls of like polarity, the output's S ends at {quoted(alike)}, where 1 means "
        "no effect. This null is the result: there is no sign that the network has learned more "
        "of a synonym than its correlation with the label.\n\n"
        f"Against random controls, S falls from {quoted(first)} at P = {first['P']:,} to "
        f"{quoted(last)} at {last['P']:,}, while the test error falls from {first['error']:.2f} to "
        f"{last['error']:.2f}. It is {quoted(shuffled)} with shuffled labels, and "
        f"{quoted(untrained)} untrained. But any classifier that weighs words by their correlation "
        "with the label would do the same, so that fall shows neither a hierarchy nor a threshold."
        f"\n\nEach point has {last['runs']} seeds, with about {last['swaps']:,.0f} swaps each from "
        f"{last['synsets']} sets of synonyms. The comparison and "
        "its limit were chosen after these data had been seen. That cannot favour the claim, since "
        "this is the one control that shows no effect. Its 95% interval just reaches the limit, "
        f"so an effect of that size is not quite excluded.\n\n{_DETAILS}"
    )


CLAIM = Claim(
    name="real_text",
    statement=(
        "On real text, a trained network is less sensitive to synonyms than to other words that "
        "say as much of the label."
    ),
    method=(
        "A small bag-of-words network learns Pang and Lee's sentence polarity data. In held-out "
        "sentences, one word is swapped for a synonym from WordNet, or for a control: a word of "
        "the same part of speech and like frequency that is no synonym. S is the squared change "
        "for synonyms over that for controls. Synonyms praise or blame alike, so the control that "
        "decides is the one nearest to the synonym in its log-odds of a positive label. Against "
        "it, the 95% interval of the output's S at the largest P must be below 0.8, which is about "
        "halfway from no effect to the effect against random controls."
    ),
    settings=Settings(),
    tiny=Settings(sizes=(10, 120), seeds=2),
    measure=measure,
    judge=judge,
    rivals={
        "the network knows only each word's correlation with the label": lambda data: _with(
            data, data["variant"] == "polarity", 1
        ),
        "training on any labels lowers S": lambda data: _with(
            data, data["training"] == "shuffled", _curve(data)["sensitivity"].iloc[-1]
        ),
        "the network never learns": lambda data: data.assign(error=0.5 + data["error"] / 1000),
    },
    ideal=lambda data: _with(
        data, (data["variant"] == "polarity") & (data["training"] == "true"), 0.5
    ),
    draw=draw,
    findings=findings,
    references=(
        RHM,
        "Bo Pang and Lillian Lee, Seeing stars: Exploiting class relationships for sentiment "
        "categorization with respect to rating scales, Proceedings of the ACL (2005), whose "
        "sentence polarity dataset v1.0 is licensed under CC BY 4.0",
        "WordNet 3.0, © 2006 Princeton University: Christiane Fellbaum (editor), WordNet: An "
        "Electronic Lexical Database, MIT Press (1998)",
    ),
)

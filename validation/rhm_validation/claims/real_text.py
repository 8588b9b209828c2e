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
from rhm_validation.verdicts import Verdict, between, positive, within_error

_TRAININGS = {"true": "true labels", "shuffled": "shuffled labels", "untrained": "untrained"}
_VARIANTS = {
    "all": "all swaps",
    "seen": "only words seen in training",
    "polarity": "controls of like polarity",
}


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
    results = measured(runner, TRAINED, [shared | {"seed": k} for k in range(seeds)], "Real text")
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
    yield between("runs that did not converge", (data["runs"] - data["converged"]).max(), 0, 0)
    first, last = _curve(data).iloc[0], _curve(data).iloc[-1]
    yield positive(
        "test error: smallest P less largest P",
        first["error"] - last["error"],
        math.hypot(first["error_stderr"], last["error_stderr"]),
    )
    for layer in ("hidden", "output"):
        for variant in ("all", "seen"):
            true = _curve(data, "true", variant, layer)
            rivals = {
                "the smallest P": true.iloc[0],
                "shuffled labels": _curve(data, "shuffled", variant, layer).iloc[-1],
                "no training": _curve(data, "untrained", variant, layer).iloc[-1],
            }
            for name, rival in rivals.items():
                yield positive(
                    f"{layer}, {_VARIANTS[variant]}: S with {name}, less S at the largest P",
                    rival["sensitivity"] - true["sensitivity"].iloc[-1],
                    math.hypot(rival["stderr"], true["stderr"].iloc[-1]),
                )
        true, control = _curve(data, layer=layer), _curve(data, "shuffled", layer=layer).iloc[-1]
        name = f"{layer}: correlation of S with the test error, over sizes"
        yield between(name, true["sensitivity"].corr(true["error"]), low=0.8)
        name = f"{layer}: S with shuffled labels at the largest P"
        yield within_error(name, 1, control["sensitivity"], control["stderr"])


def _sensitivity(data: pd.DataFrame, ax: Axes, *, variant: str) -> None:
    for k, (training, name) in enumerate(_TRAININGS.items()):
        rows = _curve(data, training, variant)
        points(
            ax, rows["P"] * 1.07 ** (k - 1), rows["sensitivity"], rows["stderr"], k, name, ls=":"
        )
    ax.axhline(1, color=GREY, lw=0.5, zorder=0)
    log_axes(ax, P_AXIS, "output sensitivity $S$", log_y=False)
    ax.set(title=_VARIANTS[variant], ylim=(0, max(1.4, ax.get_ylim()[1])))
    legend(ax)


def _error(data: pd.DataFrame, ax: Axes) -> None:
    for k, (training, name) in enumerate(_TRAININGS.items()):
        rows = _curve(data, training)
        points(
            ax, rows["P"] * 1.07 ** (k - 1), rows["error"], rows["error_stderr"], k, name, ls=":"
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
    seen, alike = _curve(data, variant="seen").iloc[0], _curve(data, variant="polarity").iloc[-1]
    return (
        f"From P = {first['P']:,} to {last['P']:,}, the test error falls from {first['error']:.2f} "
        f"to {last['error']:.2f}, and the output's S from {quoted(first)} to {quoted(last)}. It is "
        f"{quoted(shuffled)} with shuffled labels, and {quoted(untrained)} untrained. So the "
        "stability is learned from the labels, and it is partial. Each point has "
        f"{last['runs']} seeds, with about {last['swaps']:,.0f} swaps each from "
        f"{last['synsets']} sets of synonyms. Points are moved a little sideways to part them.\n\n"
        f"At P = {first['P']:,}, only about {seen['swaps']:.0f} swaps have all three words in the "
        f"training set. Their S is {quoted(seen)}, which is too uncertain to establish a fall "
        "among seen words alone, so those comparisons fail.\n\n"
        f"Against controls of like polarity, S ends at {quoted(alike)}. So there is no sign that "
        "the network has learned more of a synonym than its correlation with the label. That is "
        "the theory's mechanism, but any classifier that weighs words by that correlation would "
        "do the same. The result does not show a hierarchy, a threshold P*, or that stability "
        "causes the low error. It is one data set, one level of synonyms, and a network that "
        "ignores word order. [Looking inside a network](looking-inside.md#real-text) has the full "
        "method and an example script."
    )


CLAIM = Claim(
    name="real_text",
    statement="On real text, a network grows less sensitive to synonyms as its test error falls.",
    method=(
        "A small bag-of-words network learns Pang and Lee's sentence polarity data. In held-out "
        "sentences, one word is swapped for a synonym from WordNet, or for a control: a word of "
        "the same part of speech and like frequency that is no synonym. S is the squared change "
        "for synonyms over that for controls. In the hidden layer and in the output, S at the "
        "largest P must be two standard errors below S at the smallest P, S with shuffled labels "
        "and S of the untrained network, also when only words seen in training are swapped. Over "
        "the sizes, S must correlate with the test error by at least 0.8, and with shuffled "
        "labels it must be 1 within error. Controls of like polarity are measured, and not judged."
    ),
    settings=Settings(),
    tiny=Settings(sizes=(10, 120), seeds=2),
    measure=measure,
    judge=judge,
    rivals={
        "synonyms matter as much as controls": lambda data: _with(data, data["P"] > 0, 1),
        "training on any labels lowers S": lambda data: _with(
            data, data["training"] == "shuffled", _curve(data)["sensitivity"].iloc[-1]
        ),
        "the effect is absent among words seen in training": lambda data: _with(
            data, data["variant"] == "seen", 1
        ),
        "the network never learns": lambda data: data.assign(error=0.5 + data["error"] / 1000),
    },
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

"""The label's power by order: a model's approximate mean against its grammars' exact spectra."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import label
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import colour, legend, log_axes, model_text, points
from rhm_validation.prose import markdown_table
from rhm_validation.references import DERIVED
from rhm_validation.verdicts import Verdict, between, decisive, within_error

MODELS = (
    *(rhm.Model(v=v, m=v, L=L) for v, L in ((8, 2), (4, 3), (16, 3), (3, 4))),
    rhm.Model(v=3, m=9, s=3, L=2),
)


@dataclass(frozen=True)
class Settings:
    models: Sequence[rhm.Model] = MODELS
    grammars: int = 200
    seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    return pd.concat([_rows(model, settings) for model in settings.models], ignore_index=True)


def _rows(model: rhm.Model, settings: Settings) -> pd.DataFrame:
    predicted, sizes = rhm.label_spectrum(model), np.geomspace(2, model.p_max / 2, 6)
    drawn = seeded_grammars(model, settings.grammars, settings.seed).values()
    spectra = pd.DataFrame([rhm.label_spectrum(grammar) for grammar in drawn])
    curves = np.array([rhm.lazy_error(grammar, sizes) for grammar in drawn])
    columns = {
        "model": label(model),
        "order": np.arange(model.d + 1),
        "predicted": predicted,
        "power": spectra.mean(),
        "stderr": spectra.sem(),
        "curve_shift": np.abs(curves.mean(axis=0) - rhm.lazy_error(model, sizes)).max(),
    }
    return pd.DataFrame(columns).iloc[1:]


def _misplaced(rows: pd.DataFrame) -> float:
    """The share of the power that would have to move to make the two spectra equal."""
    return float((rows["power"] - rows["predicted"]).abs().sum() / 2 / rows["predicted"].sum())


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    worst = max(_misplaced(rows) for _, rows in data.groupby("model"))
    yield decisive(between("largest share of the power at the wrong order", worst, high=0.1))
    for model, rows in data.groupby("model", sort=False):
        first = rows[rows["order"] == 1].iloc[0]
        name = f"{model}: power of order 1"
        yield within_error(name, first["predicted"], first["power"], first["stderr"])
        yield between(f"{model}: largest shift of the lazy curve", first["curve_shift"], high=0.05)


def _spectra(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows) in enumerate(data.groupby("model", sort=False)):
        ax.plot(rows["order"], rows["predicted"], color=colour(k))
        points(ax, rows["order"], rows["power"], rows["stderr"], k, model_text(model))
    ax.set(xlabel="order $|A|$", ylabel=r"power $\sum w_A$")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    legend(ax)


def _ratios(data: pd.DataFrame, ax: Axes) -> None:
    for k, (model, rows) in enumerate(data.groupby("model", sort=False)):
        ratio, error = (rows[name] / rows["predicted"] for name in ("power", "stderr"))
        points(ax, rows["order"], ratio, error, k, model_text(model), ls=":")
    ax.axhline(1, color="black", zorder=0)
    log_axes(ax, "order $|A|$", "grammars' mean / model's")
    ax.yaxis.set_major_formatter("{x:g}")
    legend(ax)


def findings(data: pd.DataFrame) -> str:
    rows = [
        [model, f"{_misplaced(rows):.1%}", f"{rows['curve_shift'].iloc[0]:.3f}"]
        for model, rows in data.groupby("model", sort=False)
    ]
    worst = data.loc[(data["power"] / data["predicted"]).idxmax()]
    return (
        "The model's mean can be far too low at the highest orders, where there is little power: "
        f"by a factor of {worst['power'] / worst['predicted']:.0f} at order {worst['order']} for "
        f"{worst['model']}. Over the whole spectrum its error is small:\n\n"
    ) + markdown_table(
        ["Model", "Power at the wrong order", "Largest shift of the relative error"], rows
    )


def _unstructured(data: pd.DataFrame) -> pd.DataFrame:
    """A random function has the same power in each of the v^d directions."""
    v, d = (data["model"].map({label(x): getattr(x, k) for x in MODELS}) for k in ("v", "d"))
    return data.assign(power=(1 - 1 / v) * scipy.stats.binom.pmf(data["order"], d, 1 - 1 / v))


CLAIM = Claim(
    name="spectrum",
    statement="A model's approximate spectrum has nine tenths of the power at the right order.",
    method=(
        "For full models, the exact spectra of random grammars are averaged (points), and compared "
        "with the recursion that takes siblings to be independent (lines). In every model, at "
        "most a tenth of the power may be at the wrong order. Order 1 must also be exact, and the "
        "CNN's lazy curve, at six sizes from 2 to half of P_max, must be within 0.05 of the mean "
        "of the grammars' curves."
    ),
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=3, m=3, L=2)], grammars=5),
    measure=measure,
    judge=judge,
    rivals={
        "the label has the spectrum of a random function": _unstructured,
        "the label is a sum over single tokens": lambda data: data.assign(
            power=(data["order"] == 1) * data.groupby("model")["power"].transform("sum")
        ),
    },
    draw=lambda _: Drawing({"spectra": _spectra, "ratios": _ratios}, columns=2, legend_columns=5),
    references=(DERIVED,),
    findings=findings,
)

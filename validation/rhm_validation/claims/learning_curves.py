"""CNN learning curves, and their collapse on P / (n_c m^L)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.search.thresholds import Reason, Search
from rhm_simulations.workers.runner import Runner
from rhm_theory.calibrated.forecast import has_forecast
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, learning_curves, thresholds, usual_size
from rhm_validation.fits import power_law
from rhm_validation.plots import panels
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import legend
from rhm_validation.prose import plus_minus, span
from rhm_validation.threshold_laws import draw_law
from rhm_validation.verdicts import Verdict, between, every, interval, skipped

MODELS = (
    rhm.Model(v=4, m=4, L=2),
    rhm.Model(v=8, m=8, L=2),
    rhm.Model(v=12, m=6, L=2),
    rhm.Model(v=6, m=6, L=3),
    rhm.Model(v=8, m=8, L=3),
    rhm.Model(v=8, m=4, L=3, n_classes=4),
    rhm.Model(v=6, m=3, L=4),
    rhm.Model(v=4, m=4, L=4),
    rhm.Model(v=4, m=8, s=3, L=2),
)
RATIOS = (0.5, 1, 2, 3, 4, 8)
_FORECAST = ["forecast", "forecast_low", "forecast_high"]
_LOW, _HIGH = 0.5, 10
_WITH_NO_LAW = (
    "A trained network nears the best possible error.",
    "The matched CNN is trained, or a multilayer perceptron where rules differ in length. Its "
    "threshold is the P at which the test error has a tenth of the way left from chance to the "
    "best possible error. No law is known for such a grammar, so the threshold is shown beside the "
    "exact P* and their ratio is not judged. It must be reached, and runs at larger sizes must "
    "confirm it.",
)


@dataclass(frozen=True)
class Settings:
    models: Sequence[Source] = MODELS
    ratios: Sequence[float] = RATIOS
    grammars: int = 3
    seed: int = 1000


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    if not all(sizes_of(x).standard for x in settings.models):
        return pd.concat([_of_any(runner, x, settings) for x in settings.models], ignore_index=True)
    cnn = sim.Learner()
    curves = learning_curves(
        runner,
        settings.models,
        [cnn],
        {"times_asymptotic": settings.ratios},
        settings.grammars,
        settings.seed,
    )
    found = thresholds(
        runner,
        [Search(x, cnn, settings.grammars, settings.seed, tolerance=1.5) for x in settings.models],
    )
    found = found.join(pd.DataFrame(map(_forecast, settings.models), columns=_FORECAST))
    return pd.concat([curves.assign(row="curve"), found.assign(row="threshold")], ignore_index=True)


def first_size(source: Source) -> float:
    """Where the search on a layered or sparse grammar starts. Shared weights sum the windows."""
    return usual_size(source, None if sizes_of(source).varying else "summed")


def _of_any(runner: Runner, source: Source, settings: Settings) -> pd.DataFrame:
    """No size is predicted, so the curve is measured around the threshold, with the same seeds."""
    learner = sim.Learner("mlp" if sizes_of(source).varying else "cnn")
    seeds, start = (settings.grammars, settings.seed), first_size(source)
    found = thresholds(runner, [Search(source, learner, *seeds, tolerance=1.5, start=start)])
    middle = found["threshold"].fillna(start).item()
    sizes = {"P": [ratio * middle / 2.5 for ratio in settings.ratios]}
    curve = learning_curves(runner, [source], [learner], sizes, *seeds)
    table = pd.concat([curve.assign(row="curve"), found.assign(row="threshold")])
    return table.assign(p_star_asymptotic=math.nan)


def _forecast(source: Source) -> tuple[float, float, float]:
    """Only where it applies: to a model's random grammars, inside the calibrated range."""
    if isinstance(source, rhm.Model) and has_forecast(source):
        found = rhm.forecast(source)
        if not found.extrapolated:
            return found.threshold, found.low, found.high
    return math.nan, math.nan, math.nan


def _lawless(data: pd.DataFrame) -> bool:
    return bool(data["p_star_asymptotic"].isna().all())


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    curves, found = (data[data["row"] == row] for row in ("curve", "threshold"))
    lawless, deciding = _lawless(data), []
    for row in found.itertuples():
        reason, curve = getattr(row, "reason", None), curves[curves["model"] == row.model]
        if reason == Reason.TOO_FEW_INPUTS or (lawless and reason == Reason.BELOW_AT_ONE):
            deciding.append(skipped(f"{row.model}: threshold", row.note))
        elif lawless:
            name = f"{row.model}: threshold of the {row.learner.upper()}"
            reached = between(name, row.threshold, 1, stderr=row.stderr)
            deciding.append(reached._replace(criterion="reached"))
            deciding += _judge_curve(row.model, curve[curve["P"] >= row.threshold], row.threshold)
        else:
            deciding.append(_judge_factor(row, grammars=curve["runs"].max()))
            yield from _judge_size(row)
            yield from _judge_curve(row.model, curve, row.threshold)
    what = "not reached, or not confirmed" if lawless else f"outside {_LOW} to {_HIGH} n_c m^L"
    yield from every(f"thresholds {what}", deciding)
    if not lawless and found["threshold"].count() > 2:
        yield from judge_law(found)


def _judge_factor(row: Any, grammars: int) -> Verdict:
    """The interval is taken in the logarithm. A threshold that was not reached fails."""
    ratio, spread = row.threshold / row.p_star_asymptotic, row.stderr / row.threshold
    shown = between(
        f"{row.model}: threshold / (n_c m^L)", ratio, _LOW, _HIGH, stderr=ratio * spread
    )
    if math.isnan(ratio):
        return shown
    word = interval(
        "", math.log(ratio), spread, *np.log([_LOW, _HIGH]), freedom=grammars - 1
    ).verdict
    return shown._replace(criterion=f"95% interval {shown.criterion}", verdict=word)


def _judge_size(row: Any) -> Iterator[Verdict]:
    ratio, error = row.threshold / row.p_star, row.stderr / row.p_star
    yield between(f"{row.model}: threshold / P*", ratio, _LOW, _HIGH, stderr=error)
    if not math.isnan(size := getattr(row, "forecast", math.nan)):
        name = f"{row.model}: threshold, beside the calibrated forecast"
        yield between(name, row.threshold, size / 2, 2 * size, prediction=size, stderr=row.stderr)


def judge_law(found: pd.DataFrame) -> Iterator[Verdict]:
    """Whether thresholds are proportional to n_c m^L."""
    fit = power_law(found["p_star_asymptotic"], found["threshold"])
    name = "exponent of the threshold in n_c m^L"
    yield between(name, fit.slope, 0.75, 1.25, prediction=1, stderr=fit.slope_error)
    logs = np.log(found["threshold"] / found["p_star_asymptotic"]).dropna()
    furthest = math.exp((logs - logs.mean()).abs().max())
    yield between("collapse: largest factor from the common ratio", furthest, high=2, prediction=1)


def _judge_curve(model: str, curve: pd.DataFrame, threshold: float) -> Iterator[Verdict]:
    """The curve comes from other sizes than the threshold, and must fall where that says."""
    if len(early := curve[curve["P"] <= threshold / 2]):
        name = f"{model}: highest error up to half the threshold"
        yield between(name, early["error"].max(), low=0.2)
    if len(late := curve[curve["P"] >= threshold]):
        yield between(f"{model}: lowest error past the threshold", late["error"].min(), high=0.2)


def _curves(data: pd.DataFrame, ax: Axes, *, collapse: bool) -> None:
    panels.curves(data[data["row"] == "curve"], ax, collapse=collapse)
    for drawn in ax.lines:
        drawn.set_markerfacecolor("none")
    legend(ax)


def _thresholds(data: pd.DataFrame, ax: Axes, *, against: str) -> None:
    # In the curves' order, so in their colours.
    found = data[data["row"] == "threshold"].sort_values(["p_star_asymptotic", "model"])
    panels.thresholds(found, ax, against)
    draw_law(found, ax, against, slope=1)
    shown: list[Artist] = [x for x in ax.lines if not str(x.get_label()).startswith("_")]
    if against == "p_star" and "forecast" in found and found["forecast"].notna().any():
        ends, name = (found["forecast_low"], found["forecast_high"]), "forecast (calibrated), 90%"
        shown.append(ax.vlines(found[against], *ends, color="0.8", lw=7, zorder=0, label=name))
    legend(ax, handles=shown)


def _beside_p_star(data: pd.DataFrame, ax: Axes) -> None:
    panels.curves(data[data["row"] == "curve"], ax, collapse=False)
    for column, name, style in (("p_star", "exact $P^*$", "-"), ("threshold", "threshold", ":")):
        sizes = data.loc[(data["row"] == "threshold") & (data[column] < np.inf), column]
        if len(sizes):
            ax.vlines(sizes, 0, 1, "black", ls=style, lw=0.8, label=name)
    legend(ax, below=True)


def draw(data: pd.DataFrame) -> Drawing:
    if _lawless(data):
        return Drawing({"curves": _beside_p_star}, height=3.2)
    return Drawing(
        {
            "collapse": partial(_curves, collapse=True),
            "curves": partial(_curves, collapse=False),
            "law": partial(_thresholds, against="p_star_asymptotic"),
            "exact": partial(_thresholds, against="p_star"),
        },
        columns=2,
        height=2.5,
        mosaic=[["curves", "collapse"], ["law", "exact"]],
        legend_columns=4,
    )


def findings(data: pd.DataFrame) -> str:
    found = data[data["row"] == "threshold"]
    law, threshold = found["p_star_asymptotic"], found["threshold"]
    middle = law.between(law.min(), law.max(), inclusive="neither")
    fit, narrow = power_law(law, threshold), power_law(law[middle], threshold[middle])
    return (
        f"The {len(found)} models, whose n_c m^L spans a factor of {law.max() / law.min():.0f}, "
        f"have thresholds from {span(threshold / law)} times n_c m^L, and from "
        f"{span(threshold / found['p_star'])} times the exact P*. The fitted exponent is "
        f"{plus_minus(fit.slope, fit.slope_error)}. It takes that whole span to see it: the "
        f"{middle.sum()} models from {span(law[middle], '.0f')} alone give {narrow.slope:.2f}, "
        "because the ratio also varies with L and n_c."
    )


def _cursed(data: pd.DataFrame) -> pd.DataFrame:
    """Thresholds in proportion to the number of inputs, and as measured where that is least."""
    inputs = data["model"].map({label(x): float(x.p_max) for x in MODELS})
    factor = inputs / inputs.min() * data["threshold"].min() / data["threshold"]
    return data.assign(threshold=factor * data["threshold"], stderr=factor * data["stderr"])


CLAIM = Claim(
    name="learning_curves",
    statement=f"On these small models, trained CNNs generalise at {_LOW} to {_HIGH} times n_c m^L.",
    method=(
        "The matched CNN is trained to convergence on several grammars. Its threshold is the P at "
        "which the test error falls to 0.1 of chance. Theory predicts that only up to a factor, "
        "and for each model the 95% interval of that factor, over its grammars, must lie within "
        "these limits. That tells n_c m^L from the number of inputs, but not from other powers of "
        "n_c and m. Lesser comparisons ask that the factor is the same for all models to within "
        "2, and that each learning curve falls where its threshold says. The calibrated forecast "
        "is shown where it applies, and should be within a factor 2. That is no independent test "
        "of it, since it was fitted to some of these models."
    ),
    restated=lambda data: _WITH_NO_LAW if _lawless(data) else None,
    settings=Settings(),
    tiny=Settings(models=[rhm.Model(v=4, m=3, L=2)], ratios=(0.5, 2), grammars=2),
    measure=measure,
    judge=judge,
    rivals={
        "the threshold is a fixed share of all inputs, as for a shallow network": _cursed,
        "every curve is flat at chance": lambda data: data.assign(error=1.0),
        "the task is learnt at every size": lambda data: data.assign(error=0.0),
        "no threshold is reached": lambda data: data.assign(threshold=math.nan),
        "the threshold grows as the square root of n_c m^L": lambda data: data.assign(
            threshold=40 * np.sqrt(data["threshold"])
        ),
    },
    draw=draw,
    findings=findings,
    takes_grammars=True,
    protocol="quick",
)

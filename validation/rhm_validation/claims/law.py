"""Which law the trained CNN follows: n_c m^L, or P_pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations import Learner
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, model_columns, thresholds
from rhm_validation.fits import line
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, LAW, SIZE_AXES, colour, legend
from rhm_validation.prose import listed, markdown_table, span
from rhm_validation.references import DERIVED, RHM
from rhm_validation.threshold_laws import draw_thresholds, exponent, following, rms_miss
from rhm_validation.verdicts import Verdict, decisive, interval

PUBLISHED_FACTOR, POOLED_FACTOR = 2.3, 9.3
"""Geometric means of threshold / law over the 201 calibration and forecast models with L ≥ 3."""

MARGIN = 0.3
"""A series follows a law if the 95% interval of θ lies within this distance of that law's θ."""

STRIDE = 1.25
"""The ratio of neighbouring sizes in a search, and so the width of its bracket."""

FAMILY = "v = m = n_c"
_SHORT = {FAMILY: "quick", f"{FAMILY}, paper": "paper", f"{FAMILY}, twice as wide": "wide"}
_POOLED = r"$P_\mathrm{pooled}$"


@dataclass(frozen=True)
class Case:
    series: str
    model: rhm.Model
    grammars: int
    protocol: str = "quick"
    widening: int = 1
    """The width, in units of the protocol's default."""

    def __str__(self) -> str:
        wider = f"; width × {self.widening}" * (self.widening > 1)
        return f"({label(self.model)}; {self.protocol}{wider}; {self.grammars} grammars)"

    @property
    def learner(self) -> Learner:
        usual = Learner(protocol=self.protocol).resolved(self.model).width or 0
        return Learner(protocol=self.protocol, width=self.widening * usual)

    def search(self, seed: int) -> Search:
        """Runs of the family are dear, so its searches take short strides from a good guess."""
        if self.series.startswith(FAMILY):
            start = (6.1 if self.protocol == "paper" else 4.7) * rhm.p_star_pooled(self.model)
        else:
            start = rhm.forecast(self.model).threshold / 1.1
        return Search(
            self.model, self.learner, self.grammars, seed, tolerance=1.3, start=start, stride=STRIDE
        )


def _family(series: str, grammars: dict[int, int], protocol: str, widening: int = 1) -> list[Case]:
    return [
        Case(series, rhm.Model(v=v, m=v, L=3), count, protocol, widening)
        for v, count in grammars.items()
    ]


CASES = (
    *_family(FAMILY, {5: 10, 7: 8, 9: 6, 11: 4, 14: 2, 20: 2, 24: 2}, "quick"),
    *_family(f"{FAMILY}, paper", {5: 6, 7: 4, 9: 2, 12: 2}, "paper"),
    *_family(f"{FAMILY}, twice as wide", {5: 10, 7: 8, 9: 6, 11: 4, 14: 2}, "quick", 2),
    *(Case("n_c", rhm.Model(v=16, m=7, L=3, n_classes=n), 6) for n in (2, 4, 8, 16, 32)),
    *(
        Case("L", rhm.Model(v=12, m=6, L=L, n_classes=2), n)
        for L, n in enumerate((8, 8, 6, 4, 2), 2)
    ),
    *(Case("s", rhm.Model(v=12, m=6, s=s, L=3, n_classes=4), 6) for s in (2, 3, 4, 6)),
)


@dataclass(frozen=True)
class Settings:
    cases: Sequence[Case] = CASES
    seed: int = 2000


def predictions(cases: Sequence[Case]) -> pd.DataFrame:
    """What each law and the forecast expect of each case. It measures nothing."""
    rows = []
    for case in cases:
        forecast, pooled = rhm.forecast(case.model), rhm.p_star_pooled(case.model)
        rows.append(
            {
                "series": case.series,
                **model_columns(case.model),
                "protocol": case.protocol,
                "width": case.learner.width,
                "p_pooled": pooled,
                "by_published": PUBLISHED_FACTOR * rhm.p_star_asymptotic(case.model),
                "by_pooled": POOLED_FACTOR * pooled,
                "forecast": forecast.threshold,
                "low": forecast.low,
                "high": forecast.high,
            }
        )
    return pd.DataFrame(rows)


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    cases = settings.cases
    found = thresholds(runner, [case.search(settings.seed) for case in cases])
    found = found.drop(columns=["learner", "note"])
    found = found.assign(grammars=[case.grammars for case in cases], device="cpu")
    expected = predictions(cases)
    return found.join(expected.drop(columns=found.columns, errors="ignore"))


def _theta(series: str, rows: pd.DataFrame) -> Verdict:
    """θ in threshold ∝ (n_c m^L)^(1−θ) P_pooled^θ, which is 0 for one law and 1 for the other.

    The error comes from the scatter of the models about the line, and so includes any bend in it.
    """
    rows = rows.dropna(subset="threshold")
    fit = line(*(np.log(rows[x] / rows["p_star_asymptotic"]) for x in ("p_pooled", "threshold")))
    limits, known = (1 - MARGIN, 1 + MARGIN), {"prediction": 1, "freedom": len(rows) - 2}
    return interval(f"θ along {series}", fit.slope, fit.slope_error, *limits, **known)


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    first, *others = (_theta(*each) for each in data.groupby("series", sort=False))
    yield from (decisive(first), *others)


def _reach(series: str, rows: pd.DataFrame) -> tuple[float, float]:
    """θ, and the half-width of its 95% interval."""
    found, freedom = _theta(series, rows), rows["threshold"].count() - 2
    return found.measurement, found.stderr * scipy.special.stdtrit(freedom, 0.975)


def _in_family(data: pd.DataFrame) -> pd.Series:
    return data["series"].str.startswith(FAMILY)


def _family_panel(data: pd.DataFrame, ax: Axes) -> None:
    rows = data[_in_family(data)].replace({"series": _SHORT})
    quick = rows[rows["series"] == "quick"]
    for law, style, name in (("p_star_asymptotic", ":", LAW), ("p_pooled", "--", _POOLED)):
        height = np.exp(np.log(quick["threshold"] / quick[law]).mean())
        curve = height * quick[law] / quick["p_star_asymptotic"]
        ax.plot(quick["v"], curve, style, color=GREY, label=f"{name}, height fitted")
    labels = "$v = m = n_c$, at $L$ = 3", f"threshold / ({LAW})"
    draw_thresholds(rows, ax, "v", labels, over="p_star_asymptotic", by="series")


def _alone_panel(data: pd.DataFrame, ax: Axes) -> None:
    rows, x = data[~_in_family(data)], "p_pooled / p_star_asymptotic"
    ends = rows.eval(x).agg(["min", "max"])
    ax.plot(ends, [PUBLISHED_FACTOR] * 2, ":", color=GREY, label=f"{PUBLISHED_FACTOR} {LAW}")
    ax.plot(ends, POOLED_FACTOR * ends, "--", color=GREY, label=f"{POOLED_FACTOR} {_POOLED}")
    labels = f"{_POOLED} / ({LAW})", f"threshold / ({LAW})"
    draw_thresholds(rows, ax, x, labels, over="p_star_asymptotic", by="series", name="${}$ alone")


def _theta_panel(data: pd.DataFrame, ax: Axes) -> None:
    groups = list(data.groupby("series", sort=False))
    values, reaches = np.array([_reach(*each) for each in groups]).T
    names = [_SHORT.get(x, f"${x}$ alone") for x, _ in groups]
    ax.axvspan(1 - MARGIN, 1 + MARGIN, color="0.92")
    for x, style in ((0, ":"), (1, "--")):
        ax.axvline(x, ls=style, color=GREY)
    ax.errorbar(values, names, xerr=reaches, fmt="o", color=colour(0))
    ax.set(xlabel=rf"$\theta$, 95% (0: {LAW}; 1: {_POOLED})")
    ax.invert_yaxis()


def _default(data: pd.DataFrame) -> pd.DataFrame:
    """The rows of the network that the forecast is for."""
    return data[~data["series"].str.startswith(f"{FAMILY},")]


def _forecast_panel(data: pd.DataFrame, ax: Axes) -> None:
    rows = _default(data).replace({"series": {FAMILY: "v=m=n_c"}})
    low, high = (rows[end] / rows["forecast"] for end in ("low", "high"))
    ax.vlines(rows["p_star_asymptotic"], low, high, color="0.85", lw=2.5, label="90% interval")
    ax.axhline(1, color="black", lw=0.5)
    labels = LAW, "threshold / forecast"
    draw_thresholds(
        rows, ax, "p_star_asymptotic", labels, over="forecast", by="series", name="${}$"
    )
    legend(ax, below=True, columns=3)


def _theta_text(name: str, rows: pd.DataFrame) -> str:
    value, reach = _reach(name, rows)
    return f"{value:.2f} ({value - reach:.2f} to {value + reach:.2f})"


def _summary(name: str, rows: pd.DataFrame) -> list[str]:
    apart = rows["p_pooled"] / rows["p_star_asymptotic"]
    size = next(x for x in SIZE_AXES if rows[x].nunique() > 1)
    return [
        name,
        span(rows[size], "g"),
        f"{apart.max() / apart.min():.1f}",
        span(rows["threshold"] / rows["p_star_asymptotic"]),
        span(rows["threshold"] / rows["p_pooled"]),
        _theta_text(name, rows),
    ]


def findings(data: pd.DataFrame) -> str:
    series = dict(iter(data.groupby("series", sort=False)))
    series["L, without L = 2"] = series["L"].query("L > 2")
    headings = ["Series", "Range", "The laws differ by", "Over n_c m^L", "Over P_pooled", "θ (95%)"]
    table = markdown_table(headings, [_summary(*each) for each in series.items()])
    quick, paper, wide = (series[FAMILY + x] for x in ("", ", paper", ", twice as wide"))
    pooled = [exponent(x.assign(threshold=x["p_pooled"]), "v").value for x in (quick, paper)]
    by_pooled, by_published = rms_miss(quick, "by_pooled"), rms_miss(quick, "by_published")
    largest = quick["v"] == quick["v"].max()
    lower, higher = (
        _theta_text(FAMILY, quick.assign(threshold=quick["threshold"] * factor**largest))
        for factor in (STRIDE**-0.5, STRIDE**0.5)
    )
    widened = (wide.set_index("v")["threshold"] / quick.set_index("v")["threshold"]).dropna()
    tested = _default(data)
    errors = np.log(tested["threshold"] / tested["forecast"])
    inside = tested["threshold"].between(tested["low"], tested["high"])
    worst = tested.loc[errors.abs().idxmax()]
    done = {*zip(data["series"], data["model"], strict=True)}
    lacking = [str(x) for x in CASES if (x.series, label(x.model)) not in done]
    return f"""\
Panel a shows the family, with each law's height fitted to the quick series. Panel b shows n_c, L
and s varied alone, against the committed predictions. Panel c gives each series' θ, with the range
that passes in grey. Panel d compares the default network with the forecast.

{table}

Along the family the threshold's exponent in v is {exponent(quick, "v")} with the quick protocol,
where P_pooled has {pooled[0]:.2f} and n_c m^L has 4. With the paper protocol, which stops at
v = {paper["v"].max()}, it is {exponent(paper, "v")}, and P_pooled has {pooled[1]:.2f}. The default
width grows with the model, from {span(quick["width"], "g")}, and twice that width multiplies the
threshold by {span(widened, ".2f")}.

Only the slope is confirmed. The committed height, {POOLED_FACTOR} P_pooled, is
{span(quick["by_pooled"] / quick["threshold"])} times too high for the deciding series. The rms
error of its logarithm is
{by_pooled:.2f}, against {by_published:.2f} for {PUBLISHED_FACTOR} n_c m^L.

The largest models have two grammars each, and curves so steep that their bars understate the
uncertainty of a bracket {STRIDE} wide. Moving the largest model's threshold down by half a bracket
gives θ = {lower}, and moving it up gives {higher}.
{f"These cases of the design are not measured: {listed(lacking)}." if lacking else ""}

P_pooled is no general law of the CNN: its factor differs between the series, and within those of
L, s, n_c and the paper protocol. At L = 2 it is not expected to hold, because pooling needs m^(L−1)
well above v, and s = 2 allows at most m = v. There the threshold stays
[near a constant times P*](#prefactor) instead, which we have not derived. The row without L = 2 was
added after the data were seen, and is not judged.

The forecast was not refitted. On the {len(tested)} rows with the default network, the rms of
ln(threshold / forecast) is {rms_miss(tested, "forecast"):.2f}, and {inside.sum()} lie inside its
90% interval. It is furthest off at {worst["model"]}, where the threshold is
{worst["threshold"] / worst["forecast"]:.2f} times the forecast."""


CLAIM = Claim(
    name="law",
    statement="Along m = v = n_c at L = 3, the CNN's threshold follows P_pooled and not n_c m^L.",
    method=(
        "This is the family of the original paper, on which n_c m^L is v⁴ and P_pooled grows about "
        "as v^3.3. The lead came from other tables of this gallery, so both laws' predictions "
        "were committed first, in law_predictions.csv, and tested on new seeds. Each series is "
        "fitted by threshold ∝ (n_c m^L)^(1−θ) P_pooled^θ. It follows P_pooled if the 95% "
        f"interval of θ lies within {MARGIN} of 1. The family with the quick protocol decides. It "
        "is repeated with the paper protocol and at twice the width, and n_c, L and s are each "
        "varied alone. Thresholds are interpolated in a bracket of at most 1.3."
    ),
    settings=Settings(),
    tiny=Settings([Case(x, rhm.Model(v=3, m=2, L=3), 2) for x in (FAMILY, "L")]),
    measure=measure,
    judge=judge,
    rivals={"the threshold is a constant times n_c m^L, as published": following("by_published")},
    draw=lambda _: Drawing(
        {
            "family": _family_panel,
            "alone": _alone_panel,
            "theta": _theta_panel,
            "forecast": _forecast_panel,
        },
        columns=2,
    ),
    findings=findings,
    references=(DERIVED, RHM),
    protocol="quick",
)

"""What the claims about thresholds share: their table, its power laws, their rivals and panels.

Wherever a function takes `x`, `over` or `law`, that is a column of the table or an expression in
its columns, such as ``"n_classes * m**L"``.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from rhm_simulations import Learner
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import Source
from rhm_validation.experiments import thresholds
from rhm_validation.fits import line
from rhm_validation.plots.style import GREY, SIZE_AXES, colour, legend, log_axes, model_text, points
from rhm_validation.prose import plus_minus
from rhm_validation.verdicts import Verdict, interval


def threshold_grid(
    runner: Runner,
    models: Iterable[Source],
    learners: Iterable[Learner],
    *,
    options: Sequence[str] = (),
    **search: Any,
) -> pd.DataFrame:
    """A row for each model and learner, with a column for each of the learners' `options`.

    The other arguments are fields of `Search`, such as `grammars`, `seed` and `tolerance`.
    """
    searches = [Search(x, learner, **search) for x, learner in product(models, learners)]
    named = {name: [getattr(x.learner, name) for x in searches] for name in options}
    return thresholds(runner, searches).assign(grammars=[x.grammars for x in searches], **named)


def alone(rows: pd.DataFrame, size: str) -> pd.DataFrame:
    """The longest series in which only `size` varies. It is empty if the table lacks the sizes."""
    if not {*SIZE_AXES} <= {*rows}:
        return rows.iloc[:0]
    series = (own for _, own in rows.groupby([x for x in SIZE_AXES if x != size]))
    return max(series, key=lambda own: own[size].nunique(), default=rows.iloc[:0])


def rms_miss(rows: pd.DataFrame, law: str) -> float:
    """The rms of ln(threshold / `law`). A row with no threshold makes it NaN."""
    return math.sqrt((np.log(_values(rows, f"threshold / ({law})")) ** 2).mean())


class Exponent(NamedTuple):
    """A power law through thresholds, and how well it fits them."""

    value: float
    stderr: float
    freedom: float
    """The degrees of freedom of the standard error."""
    factor: float
    chi_squared: float
    """The least that a line of this kind reaches, which takes weights."""
    spare: int
    """The degrees of freedom of χ²."""

    def __str__(self) -> str:
        return plus_minus(self.value, self.stderr)

    @property
    def misfit(self) -> str:
        """Such as "χ² = 4 on 3 d.f."."""
        return f"χ² = {self.chi_squared:.0f} on {self.spare} d.f."

    def within(self, quantity: str, prediction: float, margin: float) -> Verdict:
        """Whether the 95% interval lies within `margin` of the prediction."""
        return self.between(quantity, prediction - margin, prediction + margin, prediction)

    def between(
        self, quantity: str, low: float, high: float, prediction: float = math.nan
    ) -> Verdict:
        """Whether the 95% interval lies between the limits."""
        known = {"prediction": prediction, "freedom": self.freedom}
        return interval(quantity, self.value, self.stderr, low, high, **known)


def exponent(
    rows: pd.DataFrame, x: str, *, over: str = "1", slope: float | None = None
) -> Exponent:
    """Fit threshold / `over` = factor × x^value. With a `slope`, only the factor is fitted.

    Rows count equally in the exponent, since errors from a few grammars are rough weights. Its
    standard error comes from the rows' own errors, with Welch's degrees of freedom. If χ² rejects
    the line at 5%, the scatter gives it instead, unless that is smaller. A row with no threshold
    spoils the fit, because a fit to the others would be biased.
    """
    xs, ys = np.log(_values(rows, x)), np.log(_values(rows, f"threshold / ({over})"))
    if len(np.unique(xs)) < 2 or not np.isfinite([xs, ys]).all():
        return Exponent(math.nan, math.nan, math.nan, math.nan, math.nan, 0)
    fit, errors = line(xs, ys), _values(rows, "stderr / threshold").clip(min=1e-6)
    value, spare = (fit.slope, len(xs) - 2) if slope is None else (slope, len(xs) - 1)
    height = np.average(ys - value * xs, weights=None if slope is None else errors**-2)
    best = line(xs, ys, errors)[:2] if slope is None else (slope, height)
    chi_squared = (((ys - np.polyval(best, xs)) / errors) ** 2).sum()
    shares = (errors * (xs - xs.mean()) / (len(xs) * xs.var())) ** 2
    grammars = np.asarray(rows.get("grammars", 2))  # the fewest that give an error
    stderr, freedom = shares.sum() ** 0.5, shares.sum() ** 2 / (shares**2 / (grammars - 1)).sum()
    if (
        len(xs) > 2
        and not scipy.special.chdtrc(spare, chi_squared) > 0.05
        and not fit.slope_error < stderr
    ):
        stderr, freedom = fit.slope_error, len(xs) - 2
    return Exponent(value, stderr, freedom, math.exp(height), chi_squared, spare)


def overall(rows: pd.DataFrame, x: str, *, over: str = "1") -> Exponent:
    """The exponent between the two ends of a series, whose error a bend does not widen."""
    order = np.argsort(_values(rows, x))
    return exponent(rows.iloc[[*order[:1], *order[-1:]]], x, over=over)


def following(law: str, where: str | None = None) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """A rival or an ideal, which sets the rows `where` to `law` and keeps their relative errors."""

    def doctored(data: pd.DataFrame) -> pd.DataFrame:
        chosen = data.eval(where, engine="python") if where else True
        threshold = np.where(chosen, _values(data, law), data["threshold"])
        stderr = data["stderr"] * threshold / data["threshold"]
        return data.assign(threshold=threshold, stderr=stderr)

    return doctored


def draw_thresholds(
    rows: pd.DataFrame,
    ax: Axes,
    x: str,
    labels: tuple[str, str],
    *,
    over: str = "1",
    by: str = "learner",
    name: str = "{}",
    slope: float | None = None,
    fit: bool = False,
    **style: Any,
) -> None:
    """Draw threshold / `over` against `x` in logarithms, with a series for each value of `by`.

    Series are set a little apart, so that none hides another, and an arrow is a lower bound. With
    `fit` each series gets its own power law, and with a `slope` one line passes through all.
    `name` formats a series' value for the legend, and `labels` name the two axes.
    """
    groups, inches = rows.groupby(by, sort=False), ax.figure.dpi_scale_trans
    gap = min(2.5, 6 / max(len(groups), 1)) * (len(np.unique(_values(rows, x))) < len(rows))
    for k, (value, own) in enumerate(groups):
        shift = ScaledTranslation(gap * (k - (len(groups) - 1) / 2) / 72, 0, inches)
        look: dict[str, Any] = {"transform": ax.transData + shift}
        xs, unit = _values(own, x), _values(own, over)
        y, error = own["threshold"] / unit, own["stderr"] / unit
        points(ax, xs, y, error, k, name.format(model_text(value)), **look, **style)
        bound = own["at_least"].where(y.isna()) / unit
        ax.plot(xs, bound, ls="", marker=r"$\uparrow$", ms=7, color=colour(k), **look)
        ends = np.c_[np.tile(xs, 3), np.r_[y - error, y + error, y.fillna(bound)]]
        ax.update_datalim(ends[(ends > 0).all(axis=1)])
        if fit:
            draw_law(own, ax, x, over=over, color=colour(k))
    if slope is not None:
        draw_law(rows, ax, x, over=over, slope=slope)
    if (rows["threshold"].isna() & rows["at_least"].notna()).any():
        ax.plot([], [], ls="", marker=r"$\uparrow$", ms=7, color=GREY, label="lower bound")
    ax.autoscale()
    log_axes(ax, *labels)
    legend(ax)


def draw_law(
    rows: pd.DataFrame,
    ax: Axes,
    x: str,
    *,
    over: str = "1",
    slope: float | None = None,
    **style: Any,
) -> None:
    """Draw the line of `exponent`, with its χ² in the legend."""
    fit = exponent(rows, x, over=over, slope=slope)
    if math.isnan(fit.value):
        return
    text = f"fitted slope {fit}" if slope is None else f"slope {slope:g}, height fitted"
    text += f": {fit.misfit}" if fit.spare and math.isfinite(fit.chi_squared) else ""
    ends = np.sort(_values(rows, x))[[0, -1]]
    look = {"color": GREY, "ls": "--", "lw": 0.8, "label": text.replace("-", "−"), **style}
    ax.plot(ends, fit.factor * ends**fit.value, **look)


def _values(rows: pd.DataFrame, expression: str) -> Any:
    values = rows.eval(expression, engine="python") if len(rows) else []
    return np.broadcast_to(np.asarray(values, float), len(rows))

"""The estimate from a labelled data set."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rhm_simulations.estimation.estimate import Estimate
from rhm_theory.support.inputs import InputError
from rhm_validation.plots.facets import Where, is_new, panel_axes
from rhm_validation.plots.legends import LegendChoice, add_legend
from rhm_validation.plots.looks import BySeries, Look, either_spelling, looks
from rhm_validation.plots.style import GREY, P_AXIS, log_axes, points


@either_spelling
def plot_signal_by_position(
    estimate: Estimate,
    ax: Where = None,
    *,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """Each patch's unbiased signal with its standard error, and the noise of this data set.

    The series are "signal" and "noise". The options are those of `plot_learning_curves`.
    """
    table, own, (ax,) = _checked(estimate).by_position, is_new(ax), panel_axes(ax)
    signal, noise = _looks(ax, colours, labels, "signal", f"noise at $P$ = {estimate.rows:,}")
    points(
        ax, table["start"], table["signal"], table["stderr"], 0, signal.label, color=signal.colour
    )
    ax.axhline(estimate.noise, color=noise.colour, ls="--", label=noise.label, gid="note")
    ax.axhline(0, color=GREY, lw=0.5)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel=f"first token of the patch of {estimate.patch_size}", ylabel="signal $S$")
    return add_legend(ax, legend, own=own)


@either_spelling
def plot_signal_against_noise(
    estimate: Estimate,
    ax: Where = None,
    *,
    colours: BySeries = None,
    labels: BySeries = None,
    legend: LegendChoice = True,
) -> Axes:
    """The mean signal with its 95% interval, and the noise as it falls with P.

    The series are "signal" and "noise". The options are those of `plot_learning_curves`.
    """
    scale, own, (ax,) = _checked(estimate).noise * estimate.rows, is_new(ax), panel_axes(ax)
    name = "upper bound on the signal" if estimate.p_star is None else "signal, 95% interval"
    (signal, noise), low = _looks(ax, colours, labels, name, "noise"), max(1, estimate.low)
    if estimate.p_star is None or estimate.high is None:
        ax.axhline(scale / low, color=signal.colour, ls=":", label=signal.label)
    else:
        ax.axhline(estimate.signal, color=signal.colour, label=signal.label)
        ax.axhspan(scale / max(1, estimate.high), scale / low, color=signal.colour, alpha=0.2, lw=0)
        found = f"$P^*$ = {estimate.p_star:,.0f}"
        ax.plot(estimate.p_star, estimate.signal, "ko", label=found, gid="note", zorder=3)
    sizes = np.geomspace(max(1, min(low, estimate.rows) / 10), 10 * max(low, estimate.rows), 50)
    ax.plot(sizes, scale / sizes, color=noise.colour, ls="--", label=noise.label)
    ax.axvline(estimate.rows, color=GREY, lw=0.5, label="rows in the data", gid="note")
    log_axes(ax, P_AXIS, "patch signal and noise")
    return add_legend(ax, legend, own=own)


def _checked(estimate: object) -> Estimate:
    if not isinstance(estimate, Estimate):
        raise InputError(
            f"A value of type {type(estimate).__name__} is not an estimate. Give the result of "
            "sim.estimate(tokens, labels)."
        )
    return estimate


def _looks(ax: Axes, colours: BySeries, labels: BySeries, signal: str, noise: str) -> list[Look]:
    usual = {"signal": signal, "noise": noise}
    return list(looks(ax, usual, colours, labels, usual).values())

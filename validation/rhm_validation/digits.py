"""The estimate on real data, beside a real classifier's learning curve.

The data are scikit-learn's copy of the UCI Optical Recognition of Handwritten Digits set,
created by E. Alpaydin (1998): 1797 images of 8 × 8 pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.workers.runner import Runner
from rhm_theory.support.inputs import Array
from rhm_validation.claim import Study
from rhm_validation.experiments import measured
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import P_AXIS, colour, legend, log_axes, points

_TEST_SIZE = 500


def quantised_digits() -> tuple[Array, Array]:
    """Pixels as 0 or 1, ordered so that each run of four is a 2 × 2 block."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    blocks = (digits.images >= 8).reshape(-1, 4, 2, 4, 2).transpose(0, 1, 3, 2, 4)
    return blocks.reshape(-1, 64).astype(int), digits.target


def classifier_error(P: int, seed: int) -> dict[str, Any]:
    from sklearn.linear_model import LogisticRegression

    tokens, labels = quantised_digits()
    order = np.random.default_rng(seed).permutation(len(labels))
    train, test = order[:P], order[-_TEST_SIZE:]
    fitted = LogisticRegression(max_iter=1000).fit(tokens[train], labels[train])
    return {"error": (1 - float(fitted.score(tokens[test], labels[test]))) / 0.9}


CLASSIFIER_ERROR = Measurement("paper_figures.recipes.digits.classifier_error", classifier_error)


@dataclass(frozen=True)
class Settings:
    sizes: Sequence[int] = (10, 20, 40, 80, 160, 320, 640, 1280)
    trials: int = 20


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    calls = [{"P": P, "seed": seed} for P in settings.sizes for seed in range(settings.trials)]
    runs = pd.DataFrame(calls).join(
        pd.DataFrame(measured(runner, CLASSIFIER_ERROR, calls, "Digits"))
    )
    found = sim.estimate(*quantised_digits(), patch_size=4)
    table = runs.groupby("P")["error"].agg(error="mean", stderr="sem").reset_index()
    noise = found.noise * found.rows / table["P"]
    return table.assign(
        noise=noise, signal=found.signal, p_star=found.p_star, low=found.low, high=found.high
    )


def _estimate(data: pd.DataFrame, ax: Axes) -> None:
    ax.plot(data["P"], data["signal"], color=colour(0), label="estimated signal")
    ax.plot(data["P"], data["noise"], color=colour(1), ls="--", label="noise")
    ax.axvline(data["p_star"].iloc[0], color="black", lw=0.8, label="estimated $P^*$")
    log_axes(ax, "", "signal and noise")
    legend(ax)


def _curve(data: pd.DataFrame, ax: Axes) -> None:
    points(ax, data["P"], data["error"], data["stderr"], 2, "logistic regression", ls=":")
    ax.axvline(data["p_star"].iloc[0], color="black", lw=0.8, label="estimated $P^*$")
    log_axes(ax, P_AXIS, "relative test error", log_y=False)
    ax.set_ylim(0, None)
    legend(ax)


DIGITS = Study(
    name="digits",
    settings=Settings(),
    tiny=Settings(sizes=(20, 40), trials=2),
    measure=measure,
    draw=lambda _: Drawing({"estimate": _estimate, "curve": _curve}, height=1.8),
)

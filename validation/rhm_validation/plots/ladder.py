"""The picture of the ladder. Every line is labelled at its end, in place of a legend."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rhm_validation.plots.style import GREY, SIZE_AXES, colour, literal, model_text, points

_NAMES = {
    "cnn": ("CNN", "forecast"),
    "clustering": ("clustering", ""),
    "em": ("EM", r"$P_\mathrm{pooled}$"),
    "cooccurrence": ("co-occurrence", "its own $P^*$"),
    "ntk": ("lazy kernel", "lazy theory"),
}


def draw_ladder(data: pd.DataFrame, ax: Axes) -> None:
    pass

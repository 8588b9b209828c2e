"""The one-step collapse, with its parameter-free curve."""

from typing import Any

import rhm_theory as rhm
from rhm_validation.plots.checks import FIGURES

TINY: dict[str, Any] = {"models": [rhm.Model(v=4, m=3, L=2)], "trials": 10}
draw = FIGURES["one_step"]

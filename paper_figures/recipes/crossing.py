"""Signal and noise against P."""

from typing import Any

import rhm_theory as rhm
from rhm_validation.plots.checks import FIGURES

TINY: dict[str, Any] = {"models": [rhm.Model(v=4, m=2, L=2)], "trials": 20}
draw = FIGURES["crossing"]

"""The calibrated forecast of the default CNN's threshold."""

import math

import rhm_theory as rhm
from rhm_cli.output import number
from rhm_cli.predictions import Part
from rhm_theory.calibrated.forecast import has_forecast
from rhm_theory.grammars.sources import model_of
from rhm_theory.sizes import Sizes

LAW = (
    "Along m = v = n_c at L = 3, from v = 5 to 24, the CNN's measured threshold is",
    "about 5 to 6 P_pooled, and falls from 2.7 to 0.8 times n_c m^L.",
    "For other models the factor on P_pooled differs.",
)
"""What the claim `law` found."""


def cnn_forecast(model: Sizes) -> Part:
    if not has_forecast(model):
        reason = "No forecast for the CNN: it is not calibrated for this kind of model."
        return Part({"forecast": None}, [f"\n{reason}"])
    found = rhm.forecast(model)
    text = [
        "\nForecast for the default CNN on random grammars (calibrated, not derived):",
        f"  threshold {number(found.threshold)}, "
        f"with a 90% interval from {number(found.low)} to {number(found.high)}",
    ]
    if found.extrapolated:
        text.append(f"  It is extrapolated beyond the tested {', '.join(found.outside)}.")
    if math.log10(found.threshold) > model_of(model).log10_p_max:
        text.append("  It is above P_max, so the CNN may never get there on different inputs.")
    text += [f"  {line}" for line in LAW]
    content = {**vars(found), "extrapolated": found.extrapolated, "method": "calibrated"}
    return Part({"forecast": {**content, "note": " ".join(LAW)}}, text)

"""When each level shows without labels."""

import rhm_theory as rhm
from rhm_cli.output import table
from rhm_cli.predictions import Part
from rhm_theory.grammars.sources import Source
from rhm_theory.sizes import Sizes
from rhm_theory.units import Unit

_GRAMMARS = 20


def level_thresholds(source: Source, unit: Unit, grammars: int | None, seed: int) -> Part:
    count = grammars or _GRAMMARS
    found = rhm.level_thresholds(source, unit=unit, grammars=count, seed=seed)
    rows = [{**row._asdict(), "p_star_mean_signal": row.p_star_mean_signal} for row in found]
    exact = {"p_star": "exact P"}
    if isinstance(source, Sizes):
        exact = {
            "p_star_mean_signal": "exact P (mean signal)",
            "p_star": f"exact P (median of {count} grammars)",
        }
    headings = {"level": "level", "distance": "distance", **exact}
    text = [
        f"\nWithout labels, a {unit}'s correlation with a token shows at:",
        table(rows, {**headings, "p_star_asymptotic": "leading order"}),
    ]
    if isinstance(source, Sizes) and found and found[-1].p_star_mean_signal is None:
        text.append("The mean signal is left out where it would be slow.")
    return Part({"levels": rows}, text)

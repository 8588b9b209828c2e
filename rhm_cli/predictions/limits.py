"""The bounds on the data that any learner needs, and the P* of co-occurrence."""

import math
from contextlib import suppress

import rhm_theory as rhm
from rhm_cli.output import facts, number
from rhm_cli.predictions import Part
from rhm_theory.grammars.sources import Source

_LEVEL = 0.1


def limits(source: Source, replace: bool) -> Part:
    """Only for a Model, since a learner could be born knowing any one grammar."""
    part = Part({"data_bounds": None, "p_star_cooccurrence": None}, [])
    if not isinstance(source, rhm.Model):
        return part
    try:
        found = rhm.data_bounds(source, _LEVEL, replace=replace)
    except rhm.InputError as error:
        part.text.append(f"\nNo bounds on the data. {error}")
    else:
        part.content["data_bounds"] = {**vars(found), "level": _LEVEL, "method": "rigorous"}
        upper = number(found.upper) if found.upper < math.inf else "not known: too few inputs"
        part.text.append(
            f"\nData for an error of {_LEVEL} times chance, as a mean over grammars\n"
            f"(rigorous bounds, {'with' if replace else 'without'} replacement):"
        )
        rows = {"every learner needs": number(found.lower), "enough for some learner": upper}
        part.text.append(facts(rows))
    with suppress(rhm.InputError):
        size = part.content["p_star_cooccurrence"] = rhm.p_star_cooccurrence(source)
        value = number(size) if size < math.inf else "none, since at f = 1 there is no signal"
        part.text.append(f"P* of co-occurrence (exact, with replacement): {value}")
    return part

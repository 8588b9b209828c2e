"""Where rules differ in length: the P* of the windows at the ends, beside the published law."""

import rhm_theory as rhm
from rhm_cli.output import number, table
from rhm_cli.predictions import Part
from rhm_theory.exact.ends import varying_law
from rhm_theory.grammars.sources import Source, sizes_of

_ENDS = {"left": 0, "right": -1}


def windows(source: Source) -> Part:
    rows = [
        {
            "window": k,
            **{end: rhm.p_star(source, position=at, window=k) for end, at in _ENDS.items()},
        }
        for k in (1, 2, 3)
    ]
    headings = {"window": "tokens", "left": "P* at the left", "right": "P* at the right"}
    text = ["\nThe class's correlation with the window of tokens at an end:", table(rows, headings)]
    if (law := varying_law(sizes_of(source))) is not None:
        text.append(
            f"The published law, (p2^2 / 2)^(1-L) v m3 m2^(L-1), is {number(law)}. It is "
            "asymptotic, and leaves a factor open."
        )
    return Part({"windows": rows, "published_law": law}, text)

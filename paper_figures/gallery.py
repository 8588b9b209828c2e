"""The page docs/figures.md, made from the claims and their committed tables."""

import math
import re
from pathlib import Path
from typing import Any

import pandas as pd

from rhm_validation import Check
from rhm_validation.claim import Claim
from rhm_validation.claims import CLAIMS
from rhm_validation.prose import markdown_table, number, settings_text

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "figures.md"
_PIXELS_PER_COLUMN = 420

_INTRODUCTION = """\
<!-- Written by `python -m paper_figures` from the claims and their tables. Do not edit it. -->

# Figures

The argument is that deep networks beat the curse of dimensionality because correlations reveal
synonyms. Each claim in it has an experiment, a figure and one decisive comparison, which alone
decides whether it **holds**, is **not supported** or is **undecided at these sizes**. A comparison
of 95% intervals is undecided when the interval straddles its limit. Each claim also names its most
plausible rival: the tests replace the measurements by what that rival predicts, and check that the
claim then no longer holds. The other comparisons are listed where they do not pass.

{summary}

## Running and drawing a claim

`rhm validate --check NAME` runs a claim with the settings listed under its figure, and writes a
report. In Python you can change any of those settings, and draw the result on your own axes:

```python
import matplotlib.pyplot as plt

import rhm_theory as rhm
import rhm_validation as validation

found = validation.check("scaling", model=rhm.Model(v=4, m=2, L=2), trials=20, workers=0)
with validation.paper_style():  # the fonts and size of a one-column figure
    found.plot()  # a new figure with every panel
    figure, (top, bottom) = plt.subplots(2, 1, layout="constrained")
    found.plot(top)  # one axes gets the main panel
    found.plot(bottom, panel="m")  # or the one that you name; found.panels lists them
```

In a checkout of the project, these commands redraw the pictures and rewrite this page:

```bash
python -m paper_figures                      # all, from paper_figures/tables/, in a minute
python -m paper_figures shallow --pdf        # one by name, as PDF too; it prints its verdicts
python -m paper_figures shallow --recompute  # run its experiment first, resumably
```

Most experiments take seconds or minutes on two cores. `sample_complexity`, `classes`, `staircase`
and `forecast` take 10 to 30 minutes each. `law` takes hours, so `python -m paper_figures.law`
measures only the rows that its table lacks. `real_text` needs
[outside data](looking-inside.md#real-text); without them, recomputing all the figures skips it and
says so.

Solid lines are theory, fits are labelled, and dotted lines only join points. On learning curves,
the grey level is 0.1 of chance, which defines the threshold. Bars are one standard error, and
points that share a place are moved a little sideways. Networks use the
[quick protocol](learners.md#protocols), s = 2 and n_c = v, unless a claim says otherwise.
"""


def committed_table(name: str) -> pd.DataFrame:
    return pd.read_csv(HERE / "tables" / f"{name}.csv")


def page() -> str:
    checks = [Check.from_data(name, committed_table(name)) for name in CLAIMS]
    rows = [[f"[`{x.name}`](#{x.name})", x.claim, x.outcome.capitalize()] for x in checks]
    summary = markdown_table(["Name", "Claim", "Verdict"], rows)
    sections = [_section(CLAIMS[check.name], check) for check in checks]
    text = "\n".join([_INTRODUCTION.format(summary=summary), *sections])
    return re.sub(r"\bP\*", r"P\\*", text)


def _section(claim: Claim[Any], check: Check) -> str:
    width = _PIXELS_PER_COLUMN * claim.draw(check.data).columns
    picture = f"../paper_figures/pictures/{claim.name}.png"
    shown = check.table[check.table["decisive"] | (check.table["verdict"] != "pass")]
    comparisons = [
        [
            f"**{x.quantity}**" if x.decisive else x.quantity,
            number(x.measurement) + ("" if math.isnan(x.stderr) else f" ± {x.stderr:.2g}"),
            x.criterion,
            x.verdict,
        ]
        for x in shown.itertuples()
    ]
    rival, *lesser = claim.rivals
    settings = [[f"`{name}`", text] for name, text in settings_text(claim.settings).items()]
    blocks = [
        f"## {claim.name}",
        f"The claim: **{claim.statement}** Verdict: **{check.outcome}**.",
        f'<img src="{picture}" width="{width}" alt="The figure of {claim.name}">',
        claim.method,
        claim.findings(check.data),
        f"The first comparison below decides, against the rival that {rival}. "
        f"Of all {len(check.table)}, {check.count('pass')} pass.",
        markdown_table(["Comparison", "Measured", "Criterion", "Verdict"], comparisons),
        "<details><summary>Settings, panels, rivals and references</summary>",
        markdown_table(["Setting", "Value"], settings),
        f"Panels: {', '.join(check.panels)}.",
        *([f"A comparison also fails if: {'; '.join(lesser)}."] if lesser else []),
        f"References: {'; '.join(claim.references)}.",
        "</details>",
    ]
    return "\n\n".join(blocks) + "\n"

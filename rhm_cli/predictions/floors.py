"""The best loss of next-token prediction at each position."""

import numpy as np

import rhm_theory as rhm
from rhm_cli.output import facts, number, table
from rhm_cli.predictions import Part
from rhm_theory.exact.tokens import entropy, mean_floor
from rhm_theory.grammars.sources import Source, seeded_grammars, sizes_of
from rhm_theory.support.sampled import Sampled, stderr_of

_GRAMMARS, _MOST_SHOWN, _MOST_PLACES = 10, 32, 2**16


def floors_by_position(source: Source, grammars: int | None, seed: int) -> Part:
    model = sizes_of(source)
    if not 1 < model.d <= _MOST_PLACES:
        raise rhm.InputError(
            f"Floors at every position are for strings of 2 to {_MOST_PLACES:,} places, and these "
            f"have {model.d:.3g}. Change L, or give --task token."
        )
    drawn = list(
        seeded_grammars(source, (grammars or _GRAMMARS) if source is model else 1, seed).values()
    )
    floors, errors = np.transpose([rhm.token_losses(x, stderr=True) for x in drawn], (1, 2, 0))
    totals = [[mean_floor(x, model.L) for x in drawn], [entropy(x) for x in drawn]]
    mean, total = (x[0] if len(drawn) == 1 else Sampled.mean(x) for x in totals)
    rows = [
        {
            "position": k,
            "floor": x.mean(),
            "stderr": (Sampled.mean(x).stderr if len(x) > 1 else error[0]) or None,
        }
        for k, (x, error) in enumerate(zip(floors, errors, strict=True))
    ]
    kind = "exact" if stderr_of(total) is None else "sampled"
    whose = f"the mean of {len(drawn)} grammars" if source is model else "this grammar"
    headings = {
        "position": "position",
        "floor": "floor",
        **({"stderr": "std. error"} if kind != "exact" else {}),
    }
    text = [
        f"The best cross-entropy of each next token, in nats ({kind}, for {whose}).",
        table(rows[:_MOST_SHOWN], headings),
        *[f"  --json lists all {model.d:,} positions."] * (model.d > _MOST_SHOWN),
        facts({"floor after position 0": number(mean), "entropy of a string": number(total)}),
    ]
    content = {"floors": rows, "best_loss": mean, "best_loss_stderr": stderr_of(mean)}
    return Part({**content, "entropy": total, "entropy_stderr": stderr_of(total)}, text)

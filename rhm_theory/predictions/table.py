"""Which rows a table of predictions has."""

import numpy as np

import rhm_theory as rhm
from rhm_theory.grammars.sources import MEAN_GRAMMARS, Source
from rhm_theory.grammars.strings import log10_derivations
from rhm_theory.predictions import classes, tokens
from rhm_theory.predictions.rows import Predictions
from rhm_theory.support.inputs import one_of


def predict(
    source: Source,
    *,
    task: str = "class",
    everything: bool = False,
    unit: str = "patch",
    position: int | None = None,
    replace: bool = True,
    grammars: int | None = None,
    seed: int = 0,
    lazy: bool = False,
    by_level: bool = False,
    noise: str = "",
) -> Predictions:
    """What the theory predicts for a model or a grammar: the table that `rhm predict` prints.

    It is a list of rows with a `quantity`, `value`, `error`, `kind` and `note`, so
    ``pandas.DataFrame(predict(model))`` makes a table of it. The attribute `details` holds the
    numbers under the keys of `rhm predict --json`.

    Parameters
    ----------
    task
        "class" gives P*, the default CNN's threshold and n_c m^L. "token" gives one token's best
        loss and size for each level, and "next_token" the floor of a language model, as does a
        grammar with only one class.
    everything
        Add the other predictions for that task (``--all``).
    unit, position, replace
        As for `p_star`. For the task "token", `position` is the token; by default the last.
    grammars, seed
        How many random grammars a sampled value uses, and the seed of the first. By default there
        are as many as keep the answer prompt. For the class, `grammars` adds the spread of P*,
        and a Family's P* itself always uses 200. A Family that is slow needs `grammars`.
    lazy, by_level, noise
        Add `lazy_threshold` even where it is slow, `level_thresholds`, and the `critical_noise`
        for each of the kinds that `noise` lists, as in "mask,uniform".
    """
    table = Predictions(source, everything, grammars, seed)
    task = one_of("task for a prediction", task, ("class", "token", "next_token"))
    if isinstance(source, rhm.Family) and grammars is None:
        seconds = MEAN_GRAMMARS * table.seconds_per_grammar()
        if seconds > 4:
            raise rhm.InputError(
                f"A mean over the grammars of {source} may take {seconds:,.0f} s. Give --grammars "
                "10 to wait for it, or save one with rhm sample --save-grammar and give --grammar."
            )
    if task == "class" and table.model.n_classes == 1:
        table.add("P*", None, "with one class there is no label to learn")
        task = "next_token"
    draws = table.model.is_ensemble if task == "class" else table.is_mean
    without_effect = {
        "--grammars": grammars is not None and not draws,
        "--position": position is not None and task == "next_token",
        "--unit": unit != "patch" and task != "class" and not by_level,
        "--no-replace": not replace and task != "class",
        "--lazy": lazy and task != "class",
    }
    for flag in filter(without_effect.get, without_effect):
        raise rhm.InputError(f"{flag} has no effect on these predictions. Leave it out.")

    if task == "class":
        classes.add_classes(table, lazy, unit=unit, position=position, replace=replace)
    elif task == "token":
        tokens.add_steps(table, -1 if position is None else position)
    else:
        tokens.add_floors(table)
    zipf = table.model.zipf if isinstance(table.model, rhm.Model) else ()
    tails = [a / (1 + a) for _, a in zipf if 0 < a < np.inf]
    if tails:
        note = "a / (1 + a): the probability of the rules not yet learnt falls with this power of P"
        table.add("tail exponent", min(tails), note, "approximate", "tail_exponent")
    if everything:
        _add_sizes(table)
    if by_level:
        tokens.add_levels(table, unit)
    for kind in noise.lower().replace(",", " ").split():
        strength = rhm.critical_noise(source, noise=kind, seed=seed)
        table.add(
            f"critical {kind} noise",
            strength,
            "the strength above which a very deep tree forgets its class",
            "approximate",
        )
        table.details.setdefault("critical_noise", {})[kind] = strength
    return table


def _add_sizes(table: Predictions) -> None:
    """How long the inputs are, and how many."""
    source = table.source
    model = table.model
    table.add("d", model.d, "the most places in an input", key="d")
    if isinstance(model, rhm.Model):
        log10 = model.log10_p_max
        table.details |= {"log10_p_max": log10, "p_max": model.p_max if log10 < 15 else None}
        table.add("P_max", _count(log10), f"the number of different inputs, 10^{log10:.6g}")
    elif isinstance(source, rhm.Grammar):
        log10 = log10_derivations(source)
        table.add("parse trees", _count(log10), f"10^{log10:.6g} in all", key="parse_trees")
        if model.varying:
            law = rhm.length_law(source)
            shortest = np.flatnonzero(law)[0]
            mean = law @ np.arange(len(law))
            table.add("mean length", mean, f"of its strings, of {shortest} to {model.d} tokens")
            table.details["lengths"] = {"shortest": shortest, "longest": model.d, "mean": mean}


def _count(log10: float) -> float | None:
    """None if it is beyond the range of a float."""
    return round(10**log10, 0) if log10 < 300 else None

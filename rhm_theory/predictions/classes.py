"""The rows on classification."""

import math
from contextlib import suppress
from typing import Any

import rhm_theory as rhm
from rhm_theory.exact.ends import varying_law
from rhm_theory.exact.lazy import LOWEST_LEVEL, LazyCurve
from rhm_theory.predictions.rows import Predictions

_OPTIONAL_KEYS = (
    "p_star_asymptotic ratio p_star_pooled p_star_spectral spread p_max log10_p_max forecast "
    "data_bounds p_star_cooccurrence lazy"
)
"""Keys of `details` that are None where they do not apply."""


def add_classes(table: Predictions, lazy: bool, **options: Any) -> None:
    """`options` are the `unit`, `position` and `replace` of `p_star`."""
    model = table.model
    table.details |= options | dict.fromkeys(_OPTIONAL_KEYS.split())
    p_star = rhm.p_star(table.source, **options)
    table.add(
        "P*",
        p_star,
        f"examples for a {options['unit']}'s correlation with the class to equal its noise",
        key="p_star",
    )
    _add_forecast(table)
    if model.standard:
        law = rhm.p_star_asymptotic(model)
        name = "n_c m^L" if model.uniform else "limit of P*"
        table.add(name, law, "what P* + 1 tends to for large v", key="p_star_asymptotic")
        table.details["ratio"] = p_star / law
    if model.is_ensemble and (table.everything or table.grammars):
        _add_spread(table, options)
    if table.everything:
        _add_statistics(table, options["unit"], options["position"])
        if table.is_mean and model.is_rhm:  # a learner could be born knowing one grammar
            _add_limits(table, options["replace"])
    if lazy or (table.everything and model.is_full):
        _add_lazy(table, wait=lazy)


def _add_forecast(table: Predictions) -> None:
    try:
        forecast = rhm.forecast(table.model)
    except rhm.InputError:
        table.add("default CNN", None, "no forecast is calibrated for this kind of model")
        return
    note = "examples for a tenth of chance error, on random grammars"
    if forecast.extrapolated:
        note += f"; extrapolated in {', '.join(forecast.outside)}"
    interval = (forecast.low, forecast.high)
    table.add("default CNN", forecast.threshold, note, "calibrated", interval=interval)
    about = {"extrapolated": forecast.extrapolated, "method": "calibrated", "note": note}
    table.details["forecast"] = vars(forecast) | about


def _add_spread(table: Predictions, options: dict[str, Any]) -> None:
    """How P* varies between random grammars."""
    count = table.grammars if table.model.varying else table.sample_size()
    if not count:
        table.add("P* by grammar", None, "not computed; ask for it with --grammars N")
        return
    low, median, high = rhm.p_star_spread(table.model, grammars=count, seed=table.seed, **options)
    table.add(
        "P* by grammar",
        median,
        f"the median of {count} random grammars of these sizes",
        "sampled",
        interval=(low, high),
    )
    table.details["spread"] = {"grammars": count, "q05": low, "median": median, "q95": high}


def _add_statistics(table: Predictions, unit: Any, position: int | None) -> None:
    """The signal, and the sizes at which other statistics of the class show."""
    source = table.source
    model = table.model
    signal = rhm.signal(source, unit=unit, position=position)
    table.add("signal", signal, f"a {unit}'s squared correlation with the class", key="signal")
    with suppress(rhm.InputError):
        table.add(
            "P_spectral",
            rhm.p_star_spectral(source),
            "examples for synonyms to show in the singular vectors of the correlations",
            "approximate",
            "p_star_spectral",
        )
    if model.standard:
        table.add(
            "P_pooled",
            rhm.p_star_pooled(source),
            "examples for synonyms to show, with all classes and positions pooled",
            "approximate",
            "p_star_pooled",
        )
    elif model.varying:
        table.details["windows"] = []
        for window in (1, 2, 3):
            entry = {"window": window}
            for end, place in (("left", 0), ("right", -1)):
                entry[end] = rhm.p_star(source, position=place, window=window)
                table.add(f"{end} P*, {window}", entry[end], f"of {window} token(s) at that end")
            table.details["windows"].append(entry)
        table.add(
            "published law",
            varying_law(model),
            "n_c m3 (2 m2 / p2^2)^(L-1), up to a factor; for varying only, published for n_c = v",
            "approximate",
            "published_law",
        )
    else:
        summed = rhm.p_star(source, unit=unit, position="summed")
        table.add("summed P*", summed, "of counts added over positions", key="p_star_summed")
    if model.ambiguous and isinstance(source, rhm.Grammar):
        table.add("best error", rhm.best_error(source), "no classifier errs less", key="best_error")


def _add_limits(table: Predictions, replace: bool) -> None:
    """What any learner needs, and what co-occurrence does."""
    try:
        bounds = rhm.data_bounds(table.model, 0.1, replace=replace)
        table.add(
            "lower bound",
            bounds.lower,
            "examples that every learner needs for a tenth of chance error, on average",
        )
        table.add("upper bound", bounds.upper, "examples that are sure to do for some learner")
        table.details["data_bounds"] = vars(bounds) | {"level": 0.1, "method": "rigorous"}
    except rhm.InputError as error:
        table.add("bounds", None, str(error))
    with suppress(rhm.InputError):
        table.add(
            "co-occurrence P*",
            rhm.p_star_cooccurrence(table.model),
            "examples for synonyms to show without labels, drawn with replacement",
            key="p_star_cooccurrence",
        )


def _add_lazy(table: Predictions, wait: bool) -> None:
    """The thresholds of lazy networks; unless we may `wait`, only those that are quick to find."""
    found: Any = {"method": "approximate", "note": None, "thresholds": [], "left_out": {}}
    for kernel, prompt_d in (("cnn", 25), ("shallow", 32)):
        try:
            if table.model.d > prompt_d and not wait:
                raise rhm.InputError(f"It is slow, or out of reach, at d > {prompt_d}. Try --lazy.")
            curve = LazyCurve(table.source, kernel)
        except rhm.InputError as error:
            found["left_out"][kernel] = str(error)
            table.add(f"lazy {kernel}", None, str(error))
            continue
        for level in (0.7, 0.5, LOWEST_LEVEL):
            P = curve.threshold(level)
            table.add(
                f"lazy {kernel}, {level}",
                P,
                f"examples for regression with its NTK to reach {level} of chance error",
                "approximate",
            )
            found["thresholds"].append(
                {
                    "kernel": kernel,
                    "level": level,
                    "reached": P < math.inf,
                    "threshold": P,
                    "share_of_p_max": P / curve.p_max,
                }
            )
    table.details["lazy"] = found

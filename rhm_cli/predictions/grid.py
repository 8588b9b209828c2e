"""A table of predictions, with a row for each combination of the listed sizes."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import rhm_theory as rhm
from rhm_cli.model_options import source_of
from rhm_cli.output import table
from rhm_cli.predictions import Part
from rhm_theory.calibrated.forecast import has_forecast
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.model import ImpossibleModelError

_BY_LEVEL = ("v", "m", "s")
_AXES = (*_BY_LEVEL, "depth", "classes", "sparsity", "zipf")
_MOST_ROWS = 1000
_HEADINGS = {
    **{name: name for name in ("v", "m", "s", "L")},
    "n_classes": "n_c",
    "sparsity": "s0",
    "zipf": "zipf",
    "p_star": "P*",
    "p_star_asymptotic": "n_c m^L",
    "p_star_pooled": "P_pooled",
    "forecast": "forecast",
    "forecast_low": "from",
    "forecast_high": "to",
    "note": "note",
}


def _axes(given: dict[str, Any]) -> dict[str, list[str]]:
    return {name: given[name].split(",") for name in _AXES if "," in (given[name] or "")}


def lists_models(given: dict[str, Any]) -> bool:
    """Whether the lists cannot be the sizes of one model's levels."""
    axes = _axes(given)
    lengths = {str(len(x)) for x in axes.values()} | {(given["depth"] or "").strip()} - {""}
    one_model = axes.keys() <= set(_BY_LEVEL) and len(lengths) == 1
    return bool(axes) and not one_model and given["grammar"] is None


def model_table(given: dict[str, Any], p_star: Callable[[Source], float]) -> Part:
    axes, rows, skipped = _axes(given), [], []
    if (count := math.prod(map(len, axes.values()))) > _MOST_ROWS:
        raise rhm.InputError(f"The lists give {count:,} models. Give at most {_MOST_ROWS:,}.")
    for values in itertools.product(*axes.values()):
        chosen = given | dict(zip(axes, values, strict=True))
        try:
            rows.append(_row(source_of(chosen), chosen["zipf"], p_star))
        except ImpossibleModelError as error:
            names = ", ".join(f"{name.replace('depth', 'L')}={chosen[name]}" for name in axes)
            skipped.append(f"{names}: {error}")
    if not rows:
        raise rhm.InputError(f"None of these models is possible. {skipped[0]}")
    headings = {k: x for k, x in _HEADINGS.items() if any(row[k] for row in rows)}
    text = [
        table(rows, headings),
        "\nEach row is a combination of the lists. P* is exact, unless it has a standard error.",
        *["With unequal rules, n_c m^L stands for the limit of P* + 1 at large v."]
        * bool(given["zipf"] or given["probabilities"]),
        *["The forecast is calibrated, for the default CNN, and has a 90% interval."]
        * ("forecast" in headings),
        *(f"Skipped {reason}" for reason in skipped),
    ]
    return Part({"rows": rows, "skipped": skipped}, text)


def _row(source: Source, zipf: str | None, p_star: Callable[[Source], float]) -> dict[str, Any]:
    model, size = sizes_of(source), p_star(source)
    found = rhm.forecast(model) if has_forecast(model) else None
    return {
        "model": model.to_dict(),
        **model.columns(),
        "sparsity": getattr(model, "sparsity", 0),
        "zipf": zipf,
        "p_star": size,
        "p_star_stderr": getattr(size, "stderr", None),
        "p_star_asymptotic": rhm.p_star_asymptotic(source) if model.standard else None,
        "p_star_pooled": rhm.p_star_pooled(source) if model.standard else None,
        "forecast": found and found.threshold,
        "forecast_low": found and found.low,
        "forecast_high": found and found.high,
        "note": "forecast extrapolated" if found and found.extrapolated else "",
    }

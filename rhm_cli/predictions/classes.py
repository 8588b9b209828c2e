"""The signal with the class, and the thresholds that follow from it."""

import rhm_theory as rhm
from rhm_cli.output import facts, number
from rhm_cli.predictions import Part
from rhm_theory.grammars.sources import Source, model_of
from rhm_theory.units import Site, Unit

_SPREAD_SECONDS, _MOST, _FEWEST = 0.1, 200, 10


def class_thresholds(
    source: Source, unit: Unit, position: int | None, replace: bool, grammars: int | None, seed: int
) -> Part:
    model = model_of(source)
    p_star = rhm.p_star(source, unit=unit, position=position, replace=replace)
    law, signal = rhm.p_star_asymptotic(model), rhm.signal(source, unit=unit, position=position)
    p_max, pooled = model.p_max if model.log10_p_max < 15 else None, rhm.p_star_pooled(source)
    count = _affordable(model, unit) if grammars is None else grammars
    spread, spread_text = None, "not computed; ask for it with --grammars N"
    if count:
        low, median, high = rhm.p_star_spread(
            model, grammars=count, seed=seed, unit=unit, position=position, replace=replace
        )
        spread = {"grammars": count, "q05": low, "median": median, "q95": high}
        spread_text = (
            f"median {number(median)}; 90% of {count} lie in {number(low)} to {number(high)}"
        )
    whose = "this grammar" if source is not model else "the mean signal over grammars"
    sampling = "with" if replace else "without"
    lines = {
        "P*": f"{number(p_star)}  (exact, for {whose}, {sampling} replacement)",
        "n_c m^L" if model.uniform else "limit for large v": number(law),
        "their ratio": number(p_star / law),
        "P* by grammar": spread_text,
        "P_pooled": f"{number(pooled)}  (approximate: patches, pooled over classes and positions)",
        f"{unit} signal": number(signal),
        "input length d": number(model.d),
        "inputs P_max": number(p_max) if p_max else f"10^{model.log10_p_max:.6g}",
    }
    content = {
        "unit": unit,
        "position": position,
        "replace": replace,
        "p_star": p_star,
        "p_star_asymptotic": law,
        "ratio": p_star / law,
        "p_star_pooled": pooled,
        "signal": signal,
        "spread": spread,
        "d": model.d,
        "p_max": p_max,
        "log10_p_max": model.log10_p_max,
    }
    return Part(content, [facts(lines)])


def drawing_seconds(model: rhm.Model) -> float:
    """Roughly how long one grammar takes to draw."""
    return sum(3e-4 + 2e-7 * x.parents * x.m * x.s for x in model.levels)


def _affordable(model: rhm.Model, unit: str) -> int:
    """As many grammars as keep the answer prompt: decided by the model, so that it repeats."""
    products = sum(x.s * max(x.parents, x.v) ** 3 for x in Site.of(model, unit).path)
    seconds = drawing_seconds(model) + 5e-10 * products + 2e-8 * model.n_classes**2
    if _FEWEST * seconds > 2 * _SPREAD_SECONDS:
        return 0
    return max(_FEWEST, min(_MOST, int(_SPREAD_SECONDS / seconds)))

"""The signal with the class, and the thresholds that follow from it."""

from typing import Any

import rhm_theory as rhm
from rhm_cli.output import facts, number
from rhm_cli.predictions import Part
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, model_of, sizes_of
from rhm_theory.sizes import Sizes
from rhm_theory.support.sampled import stderr_of
from rhm_theory.units import Site, Unit

_SPREAD_SECONDS, _MOST, _FEWEST = 0.1, 200, 10


def class_thresholds(
    source: Source, unit: Unit, position: int | None, replace: bool, grammars: int | None, seed: int
) -> Part:
    model, place = sizes_of(source), dict[str, Any](unit=unit, position=position)
    p_star, signal = rhm.p_star(source, replace=replace, **place), rhm.signal(source, **place)
    whose = "this grammar" if source is not model else "the mean signal over grammars"
    kind = "exact" if stderr_of(p_star) is None else "sampled"
    sampling = "with" if replace else "without"
    lines = {"P*": f"{number(p_star)}  ({kind}, for {whose}, {sampling} replacement)"}
    content = {**place, "replace": replace, "p_star": p_star, "p_star_stderr": stderr_of(p_star)}
    content |= dict.fromkeys(
        ("p_star_asymptotic", "ratio", "p_star_pooled", "spread", "p_max", "log10_p_max")
    )
    if model.standard:
        law = rhm.p_star_asymptotic(model)
        content |= {"p_star_asymptotic": law, "ratio": p_star / law}
        lines["n_c m^L" if model_of(model).uniform else "limit for large v"] = number(law)
        lines["their ratio"] = number(p_star / law)
    if isinstance(model, rhm.Model | rhm.Family):
        lines["P* by grammar"] = "not computed; ask for it with --grammars N"
        if count := _affordable(model, unit) if grammars is None else grammars:
            low, median, high = rhm.p_star_spread(
                model, grammars=count, seed=seed, replace=replace, **place
            )
            content["spread"] = {"grammars": count, "q05": low, "median": median, "q95": high}
            lines["P* by grammar"] = (
                f"median {number(median)}; 90% of {count} lie in {number(low)} to {number(high)}"
            )
    if model.standard:
        content["p_star_pooled"] = pooled = rhm.p_star_pooled(source)
        lines["P_pooled"] = (
            f"{number(pooled)}  (approximate: patches, pooled over classes and positions)"
        )
    elif not model.varying:
        content["p_star_summed"] = summed = rhm.p_star(source, unit=unit, position="summed")
        lines["P* of summed counts"] = f"{number(summed)}  ({kind}: added up over all positions)"
    if isinstance(source, AnyGrammar) and model.ambiguous:
        best = rhm.best_error(source)
        content |= {"best_error": best, "best_error_stderr": stderr_of(best)}
        lines["best error"] = (
            f"{number(best)}  ({'exact' if stderr_of(best) is None else 'sampled'})"
        )
    lines |= {f"{unit} signal": number(signal), "input length d": number(model.d)}
    if isinstance(model, rhm.Model):
        p_max = model.p_max if model.log10_p_max < 15 else None
        content |= {"p_max": p_max, "log10_p_max": model.log10_p_max}
        lines["inputs P_max"] = number(p_max) if p_max else f"10^{model.log10_p_max:.6g}"
    return Part({**content, "signal": signal, "d": model.d}, [facts(lines)])


def drawing_seconds(model: Sizes) -> float:
    """Roughly how long one grammar takes to draw."""
    return sum(3e-4 + 2e-7 * x.rules * x.s for x in model.levels)


def _affordable(model: Sizes, unit: str) -> int:
    """As many grammars as keep the answer prompt: decided by the model, so that it repeats."""
    if model.varying:
        return 0
    products = sum(x.places * max(x.parents, x.v) ** 3 for x in Site.of(model, unit).path)
    seconds = drawing_seconds(model) + 5e-10 * products + 2e-8 * model.n_classes**2
    if _FEWEST * seconds > 2 * _SPREAD_SECONDS:
        return 0
    return max(_FEWEST, min(_MOST, int(_SPREAD_SECONDS / seconds)))

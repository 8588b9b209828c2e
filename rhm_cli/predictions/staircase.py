"""The steps of token prediction: each level's best loss, and the size that should reach it."""

import math
from enum import StrEnum
from typing import Any, NamedTuple

import rhm_theory as rhm
from rhm_cli.output import table
from rhm_cli.predictions import Part
from rhm_cli.predictions.classes import drawing_seconds
from rhm_theory.exact import token_means, tokens
from rhm_theory.exact.pairs import mean_level_p_stars, nearest_pairs, step_size_law
from rhm_theory.feasibility import require_steps
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.sizes import Sizes
from rhm_theory.support.sampled import stderr_of
from rhm_theory.units import slots_of, span

_SECONDS, _MOST, _FEWEST = 0.2, 200, 10


class Method(StrEnum):
    EXACT = "exact"
    MONTE_CARLO = "Monte Carlo mean"
    BOUND = "upper bound"
    TOO_COSTLY = "not computed"


class Loss(NamedTuple):
    loss: float | None
    method: Method
    stderr: float | None = None
    grammars: int | None = None


def staircase(source: Source, position: int | None, grammars: int | None, seed: int) -> Part:
    model = sizes_of(source)
    require_steps(model)
    at = model.d - 1 if position is None else position
    slots_of(model, at)
    at %= model.d
    losses = [_loss(source, level, at, grammars, seed) for level in range(model.L + 1)]
    p_stars = _pair_p_stars(source) if at == model.d - 1 else {}
    rows = [
        {"level": level, "context": at % span(model.levels[model.L - level :]), **loss._asdict()}
        | {"p_star": p_stars.get(level)}
        | _laws(model, level if at == model.d - 1 else 0)
        for level, loss in enumerate(losses)
    ]
    whose = "this grammar" if source is not model else "the mean over grammars"
    headings = {
        "level": "level",
        "context": "context",
        "loss": "loss",
        "method": "the loss is",
        "stderr": "std. error",
        "grammars": "grammars",
        "p_star": "pair P*",
        "p_unshared": "P, no sharing",
        "p_shared": "P, sharing",
    }
    filled = {key: name for key, name in headings.items() if any(x[key] is not None for x in rows)}
    text = [
        f"The best cross-entropy of token {at}, in nats, for {whose}.",
        "The context is the number of tokens before it under each level's ancestor.",
        table(rows, filled),
    ]
    if "p_star" in filled:
        text.append("Pair P* is the size at which the level's token correlation shows.")
    if at == model.d - 1 and len(p_stars) < len(nearest_pairs(model)):
        text.append(
            f"The mean pair P* is too slow from level {len(p_stars) + 1} on. Give one --grammar."
        )
    text.append(
        "The last two columns are the published scaling laws, without and with weight sharing:\n"
        "v m^(2l-1) / (1 - f), and v m^(l+1) / (1 - f) from level 2. They leave a factor open."
        if "p_shared" in filled
        else "The published step sizes need the last token, a uniform model and n_classes = v."
    )
    if source is model and {Method.BOUND, Method.TOO_COSTLY} & {x.method for x in losses}:
        text.append("Ask for Monte Carlo means at the other levels with --grammars N.")
    if any(tokens.count_paths(model, k, at) > tokens.MAX_PATHS for k in range(model.L + 1)):
        text.append(f"One grammar's loss is limited to {tokens.MAX_PATHS:,} paths, about v m^l.")
    return Part({"task": "token", "position": at, "steps": rows}, text)


def _loss(source: Source, level: int, position: int, grammars: int | None, seed: int) -> Loss:
    model = sizes_of(source)
    paths = tokens.count_paths(model, level, position)
    if source is not model:
        if paths > tokens.MAX_PATHS and not model.ambiguous:
            return Loss(None, Method.TOO_COSTLY)
        loss = rhm.token_loss(source, level, position)
        error = stderr_of(loss)
        return Loss(float(loss), Method.EXACT if error is None else Method.MONTE_CARLO, error)
    if (mean := token_means.exact_mean_loss(model, level, position)) is not None:
        return Loss(mean, Method.EXACT)
    count = 0
    if paths <= tokens.MAX_PATHS:
        count = _affordable(model, paths) if grammars is None else grammars
    if count:
        values = tokens.sampled_losses(model, level, position, count, seed)
        stderr = values.std(ddof=1) / math.sqrt(count) if count > 1 else None
        return Loss(values.mean(), Method.MONTE_CARLO, stderr, count)
    bound = token_means.mean_loss_bound(model, level, position)
    return Loss(bound, Method.TOO_COSTLY if bound is None else Method.BOUND)


def _affordable(model: Sizes, paths: int) -> int:
    """As many grammars as keep the answer prompt: decided by the model, so that it repeats."""
    if model.ambiguous:  # each grammar's strings are listed or sampled
        return 0
    matrices = sum(x.s * x.parents * x.v for x in model.levels)
    seconds = model.L * (drawing_seconds(model) + 2e-7 * paths + 1e-8 * matrices)
    count = min(_MOST, int(_SECONDS / seconds))
    return count if count >= _FEWEST else 0


def _pair_p_stars(source: Source) -> dict[int, float]:
    if isinstance(source, Sizes):
        return mean_level_p_stars(source)
    pairs = nearest_pairs(source.model)
    return {level: rhm.pair_correlation(source, *pair).p_star for level, pair in pairs.items()}


def _laws(model: Sizes, level: int) -> dict[str, Any]:
    """When the last token's step at `level` is taken. Level 0 has no step."""
    if level == 0:
        return dict.fromkeys(("p_unshared", "p_shared"))
    return {
        "p_unshared": step_size_law(model, level, weight_sharing=False),
        "p_shared": step_size_law(model, level, weight_sharing=True),
    }

"""The exact theory of an imported run's own grammar, which its record keeps."""

import math
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

from rhm_simulations.files.foreign import ForeignRun
from rhm_simulations.tasks.base import Task
from rhm_theory.exact.best_error import best_error
from rhm_theory.exact.predictions import noise, signal
from rhm_theory.exact.tokens import level_losses, mean_floor
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.support.inputs import InputError
from rhm_theory.support.sampled import stderr_of

_SLACK, _RELATIVE_SLACK = 0.02, 0.05
"""A finite test set may put a loss below its floor by about so many nats, plus this share of it."""


@lru_cache(maxsize=256)
def floors_of(grammar: AnyGrammar, task: Task) -> dict[str, Any]:
    """The fields of a result that hold the best possible score."""
    model = grammar.model
    task.check(model)
    if not task.score.has_steps:
        best = best_error(grammar) if model.ambiguous else 0.0
        return {"best_error": float(best) or None, "best_error_stderr": stderr_of(best)}
    if not task.per_position:
        floors = level_losses(grammar)
    elif model.varying:
        floors = [math.log(model.n_symbols), mean_floor(grammar, model.L)]
    else:
        floors = [mean_floor(grammar, level) for level in range(model.L + 1)]
    return {
        "level_losses": list(map(float, floors)),
        "best_loss": float(floors[-1]),
        "best_loss_stderr": stderr_of(floors[-1]),
    }


@lru_cache(maxsize=8)
def p_stars_of(grammar: AnyGrammar, task: Task) -> dict[str, Any]:
    """The fields from which a given grammar's own P* is drawn."""
    sizes = {
        "step_p_stars": [x if x < math.inf else None for x in task.step_sizes(grammar)] or None
    }
    try:
        return {**sizes, "grammar_signal": signal(grammar), "grammar_noise": noise(grammar, 1)}
    except InputError:  # one class has no signal
        return sizes


def warn_below_floor(file: Path, runs: list[ForeignRun]) -> None:
    below = [
        (loss - floor, loss, floor, run.spec.P)
        for run in runs
        if (loss := run.result.last_test_loss) is not None and run.result.level_losses
        if loss < (floor := run.result.level_losses[-1]) * (1 - _RELATIVE_SLACK) - _SLACK
    ]
    if below:
        _, loss, floor, P = min(below)
        warnings.warn(
            f"{file}: {len(below)} loss(es) lie clearly below the exact floor, such as {loss:.4g} "
            f"against {floor:.4g} nats at P = {P}. Unless the test set is very small, "
            "check the grammar, the task and the unit, and that the model saw no later tokens "
            "or test inputs.",
            stacklevel=2,
        )

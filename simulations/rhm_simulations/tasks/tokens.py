"""Predicting tokens, whose loss descends through an exact optimum for each level of context."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from rhm_simulations.shape import Shape
from rhm_simulations.tasks.base import Score, Scorer, Target, Task
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import model_of
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, InputError, real_number, whole_number

if TYPE_CHECKING:
    from rhm_simulations.data.sampler import Sample

_LEAST_STEP = 1e-9  # nats


@dataclass(frozen=True)
class LastToken(Task):
    """The last token, from the others. One more symbol, v, stands in its place."""

    goal = "the last token"
    score = Score("test_loss", "last_test_loss", "share", has_steps=True)

    def shape(self, model: Model) -> Shape:
        v = model.levels[-1].v
        return Shape(model.d, v + 1, v, model)

    def validates(self, model: Model) -> bool:
        return True

    def scores_of(self, result: Mapping[str, Any]) -> list[Any]:
        return [result.get("test_loss"), *(result.get("level_losses") or [None])]

    def inputs(self, model: Model, tokens: Array) -> Array:
        masked = tokens.copy()
        masked[:, -1] = self.shape(model).n_outputs
        return masked

    def examples(self, model: Model, drawn: "Sample") -> "Sample":
        return type(drawn)(self.inputs(model, drawn.tokens), drawn.tokens[:, -1].astype(np.int64))

    def scorer(self, grammar: Grammar, test: "Sample") -> Scorer:
        """The test loss is the exact floor plus the mean divergence from the exact posterior.

        That has the same expectation as the mean cross-entropy on the test labels, and none of
        the noise of drawing those labels.
        """
        from scipy.special import log_softmax, xlogy

        from rhm_theory.exact.inference.posteriors import posterior
        from rhm_theory.exact.tokens import level_losses

        floors, contexts = level_losses(grammar), test.tokens.copy()
        contexts[:, -1] = -1
        parts = np.array_split(contexts, math.ceil(contexts.size / 2**14))
        best = np.concatenate([posterior(grammar, part).tokens[:, -1] for part in parts])

        def score(logits: Array) -> dict[str, Any]:
            with np.errstate(invalid="ignore"):  # a diverged run has no finite logits
                excess = (xlogy(best, best) - best * log_softmax(logits.astype(float), 1)).sum(1)
                loss, spread = floors[-1] + excess.mean(), excess.std(ddof=len(excess) > 1)
            found = {"test_loss": loss, "test_loss_stderr": spread / math.sqrt(len(excess))}
            finite = {name: float(x) if math.isfinite(x) else None for name, x in found.items()}
            return {**finite, "best_loss": floors[-1], "level_losses": floors}

        return score

    def check(self, model: Model) -> None:
        from rhm_theory.exact.tokens import MAX_PATHS, count_paths

        if count_paths(model, model.L) > MAX_PATHS:
            raise InputError(
                f"The exact floor of this model's token loss sums over more than {MAX_PATHS:,} "
                "paths, which is the limit. Lower m or L."
            )

    def target(self, model: Model, level: float, step: int | None, share: float | None) -> Target:
        from rhm_theory.feasibility import fills_tuples

        if level != 0.1:
            raise InputError(
                "level is a relative error, which token prediction does not use. Give step, the "
                "level to reach, and share, the part of the way to it."
            )
        useful = [
            k
            for k in range(1, model.L + 1)
            if not all(map(fills_tuples, model.levels[: model.L - k + 1]))
        ]
        if not useful:
            raise InputError(
                "Every string is an input of this model, so the tokens are independent and the "
                "loss has no steps. Give an m below v^(s−1)."
            )
        chosen = useful[-1] if step is None else whole_number("step", step, 1, useful[-1])
        return Target(1 - real_number("share", 0.5 if share is None else share, 0, 1), chosen)

    def remaining(self, columns: Any, target: Target) -> Any:
        floor, before = (columns[f"floor_{(target.step or 0) - k}"] for k in (0, 1))
        height = np.where(before - floor > _LEAST_STEP, before - floor, np.nan)
        return (columns["test_loss"] - floor) / height

    def predicted_size(self, source: Model | Grammar, target: Target) -> float:
        from rhm_theory.exact.pairs import mean_pair_p_star, nearest_pairs, pair_correlation

        pair = nearest_pairs(model_of(source))[target.step or 1]
        if isinstance(source, Grammar):
            return pair_correlation(source, *pair).p_star
        return mean_pair_p_star(source, *pair)

    def targets(self, columns: Mapping[str, Any], level: float, share: float) -> list[Target]:
        """One for each level at which some grammar's loss has a step."""
        floors = [columns[f"floor_{k}"] for k in range(sum("floor_" in x for x in columns))]
        steps = enumerate(pairwise(floors), 1)
        return [Target(1 - share, k) for k, (high, low) in steps if any(high - low > _LEAST_STEP)]

    def step_sizes(self, grammar: Grammar) -> list[float]:
        return [self.predicted_size(grammar, Target(0.5, k + 1)) for k in range(grammar.model.L)]

    def describe(self) -> str:
        return (
            "The task was to predict the last token from the others {language}, with an extra "
            "symbol in its place."
        )

    def describe_score(self) -> str:
        return (
            "The test loss is the grammar's exact optimum plus the mean Kullback-Leibler "
            "divergence from the exact posterior to the prediction, whose expectation is the "
            "cross-entropy."
        )

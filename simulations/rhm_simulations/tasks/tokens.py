"""Predicting tokens, whose loss descends through an exact optimum for each level of context."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from rhm_simulations.shape import Shape
from rhm_simulations.tasks.base import Score, Scorer, Target, Task
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, real_number, whole_number
from rhm_theory.support.sampled import Sampled, stderr_of

if TYPE_CHECKING:
    from rhm_simulations.data.sampler import Sample

_LEAST_STEP = 1e-9  # nats


@dataclass(frozen=True)
class TokenTask(Task):
    """The test loss is the exact floor plus the mean divergence from the exact law.

    That has the same expectation as the mean cross-entropy on the test labels, and none of the
    noise of drawing those labels.
    """

    score = Score("test_loss", "last_test_loss", "share", has_steps=True)

    def steps(self, model: Sizes) -> int:
        """One for each level of context. Without a fixed tree, one from ln v to the floor."""
        return 1 if model.varying else model.L

    def validates(self, model: Sizes) -> bool:
        return True

    def scores_of(self, result: Mapping[str, Any]) -> list[Any]:
        return [result.get("test_loss"), *(result.get("level_losses") or [None])]

    def target(self, model: Sizes, level: float, step: int | None, share: float | None) -> Target:
        from rhm_theory.feasibility import fills_tuples

        if level != 0.1:
            raise InputError(
                "level is a relative error, which token prediction does not use. Give step, the "
                "level to reach, and share, the part of the way to it."
            )
        useful = [
            k
            for k in range(1, self.steps(model) + 1)
            if not all(map(fills_tuples, model.levels[: model.L - k + 1]))
            and (model.varying or model.levels[-k].places > 1)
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

    def targets(self, columns: Mapping[str, Any], level: float, share: float) -> list[Target]:
        """One for each level at which some grammar's loss has a step."""
        floors = [columns[f"floor_{k}"] for k in range(sum("floor_" in x for x in columns))]
        steps = enumerate(pairwise(floors), 1)
        return [Target(1 - share, k) for k, (high, low) in steps if any(high - low > _LEAST_STEP)]

    def predicted_size(self, source: Source, target: Target) -> float:
        """That of the last token's correlation at the step's level, which needs a fixed tree."""
        from rhm_theory.exact.pairs import step_p_star

        return math.nan if sizes_of(source).varying else step_p_star(source, target.step or 1)

    def step_sizes(self, grammar: AnyGrammar) -> list[float]:
        return [] if grammar.model.varying else super().step_sizes(grammar)

    def describe_score(self, model: Sizes) -> str:
        return (
            "The test loss is the grammar's exact optimum plus the mean Kullback-Leibler "
            "divergence from the exact posterior to the prediction, whose expectation is the "
            "cross-entropy."
        ) + " Where the grammar had too many strings, its optimum was sampled." * model.ambiguous


@dataclass(frozen=True)
class LastToken(TokenTask):
    """The last token, from the others. One more symbol, v, stands in its place."""

    goal = "the last token"

    def shape(self, model: Sizes) -> Shape:
        return Shape(model.d, model.n_symbols + 1, model.n_symbols, model)

    def inputs(self, model: Sizes, tokens: Array) -> Array:
        masked = tokens.copy()
        masked[:, -1] = self.shape(model).n_outputs
        return masked

    def examples(self, model: Sizes, drawn: "Sample") -> "Sample":
        return type(drawn)(self.inputs(model, drawn.tokens), drawn.tokens[:, -1].astype(np.int64))

    def scorer(self, grammar: AnyGrammar, test: "Sample") -> Scorer:
        from rhm_theory.exact.inference.charts import gathered
        from rhm_theory.exact.inference.evidence import Evidence
        from rhm_theory.exact.tokens import level_losses

        floors, contexts = level_losses(grammar), test.tokens.copy()
        contexts[:, -1] = -1
        known = Evidence.of_tokens(grammar, contexts)
        (best,) = gathered(grammar, known, lambda chart: [chart.next_laws()[:, -1]], 0)
        return lambda logits: _scores(floors, Sampled.mean(_divergences(best, logits)))

    def check(self, model: Sizes) -> None:
        from rhm_theory.exact.tokens import MAX_PATHS, count_paths

        model.require_fixed("The last token", 'Give task="next_token".')
        if not model.ambiguous and count_paths(model, model.L) > MAX_PATHS:
            raise InputError(
                f"The exact floor of this model's token loss sums over more than {MAX_PATHS:,} "
                "paths, which is the limit. Lower m or L."
            )

    def describe(self) -> str:
        return (
            "Runs predicted the last token from the others {language}, with an extra symbol in "
            "its place."
        )


@dataclass(frozen=True)
class NextToken(TokenTask):
    """Every token after the first, from those before it. Padding after the end has the label −1."""

    goal = "each next token"
    per_position = True

    def shape(self, model: Sizes) -> Shape:
        return Shape(model.d - 1, model.n_symbols, model.n_symbols, model, per_position=True)

    def check(self, model: Sizes) -> None:
        if model.d < 2 or model.n_symbols < 2:
            raise InputError(
                "These strings have one token, or one symbol, so none can be predicted."
            )

    def inputs(self, model: Sizes, tokens: Array) -> Array:
        return tokens[:, :-1]

    def examples(self, model: Sizes, drawn: "Sample") -> "Sample":
        from rhm_theory.exact.tokens import counted_places

        labels = np.where(counted_places(model, drawn.tokens), drawn.tokens, np.int64(-1))
        return type(drawn)(self.inputs(model, drawn.tokens), labels[:, 1:], lengths=drawn.lengths)

    def scorer(self, grammar: AnyGrammar, test: "Sample") -> Scorer:
        from scipy.special import entr

        from rhm_theory.exact.inference.posteriors import next_token
        from rhm_theory.exact.tokens import mean_floor, token_losses

        model, counted = grammar.model, test.labels >= 0
        best = next_token(grammar, np.pad(test.tokens, ((0, 0), (0, 1))))[:, 1:]
        if np.isnan(best).any():
            raise InputError("The grammar cannot produce some of these strings. Give its own.")
        with np.errstate(invalid="ignore"):  # NaN where no test string is so long
            weights = counted / counted.sum(axis=0)
        if model.varying:
            floors = [math.log(model.n_symbols), mean_floor(grammar, model.L)]
            columns = {"floor": (entr(best).sum(axis=2) * weights).sum(axis=0)}
        else:
            floors = [mean_floor(grammar, level) for level in range(model.L + 1)]
            by_level = [token_losses(grammar, level=level)[1:] for level in range(model.L + 1)]
            columns = {"floor": by_level[-1], **{f"floor_{k}": x for k, x in enumerate(by_level)}}

        def score(logits: Array) -> dict[str, Any]:
            excess = np.where(counted, _divergences(best, logits), 0)
            table = {"loss": columns["floor"] + (excess * weights).sum(axis=0), **columns}
            overall = Sampled.ratio(excess.sum(axis=1), counted.sum(axis=1))
            by_position = {name: list(map(_finite, values)) for name, values in table.items()}
            return {**_scores(floors, overall), "by_position": by_position}

        return score

    def describe(self) -> str:
        return "Runs predicted each next token from those before it."

    def describe_score(self, model: Sizes) -> str:
        ends = "A string's end was predicted like a token, and padding after it did not count. "
        mean = "Losses are means over all positions after the first. "
        return mean + ends * model.varying + super().describe_score(model)


def _divergences(best: Array, logits: Array) -> Array:
    """Logits may have more columns than there are symbols, as a padded vocabulary has."""
    from scipy.special import log_softmax, xlogy

    with np.errstate(invalid="ignore"):  # a diverged run has no finite logits
        logs = log_softmax(logits.astype(float), axis=-1)[..., : best.shape[-1]]
        return np.asarray((xlogy(best, best) - np.where(best > 0, best * logs, 0)).sum(axis=-1))


def _scores(floors: list[float], excess: Sampled) -> dict[str, Any]:
    sampled = stderr_of(floors[-1])
    return {
        "test_loss": _finite(floors[-1] + excess),
        "test_loss_stderr": _finite(excess.stderr),
        "best_loss": float(floors[-1]),
        "best_loss_stderr": sampled,
        "level_losses": list(map(float, floors)),
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None

"""Predicting the class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rhm_simulations.shape import Shape
from rhm_simulations.tasks.base import Score, Scorer, Target, Task
from rhm_theory.exact.predictions import p_star
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, InputError, real_number

if TYPE_CHECKING:
    from rhm_simulations.data.sampler import Sample


@dataclass(frozen=True)
class Classification(Task):
    """The class, from all the tokens. The best possible error is zero."""

    goal = "the class"
    score = Score("relative_error", "last_relative_error", "level", has_steps=False)

    def shape(self, model: Model) -> Shape:
        return Shape._of_classes(model)

    def validates(self, model: Model) -> bool:
        return False

    def scores_of(self, result: Mapping[str, Any]) -> list[Any]:
        return [result.get(x) for x in ("test_error", "relative_error", "last_test_error")]

    def targets(self, columns: Mapping[str, Any], level: float, share: float) -> list[Target]:
        return [Target(level)]

    def inputs(self, model: Model, tokens: Array) -> Array:
        return tokens

    def examples(self, model: Model, drawn: "Sample") -> "Sample":
        return drawn

    def scorer(self, grammar: Grammar, test: "Sample") -> Scorer:
        return lambda scores: {}

    def target(self, model: Model, level: float, step: int | None, share: float | None) -> Target:
        if step is not None or share is not None:
            raise InputError('step and share are for task="token". For the class, give level.')
        return Target(real_number("level", level, 0, 1))

    def remaining(self, columns: Any, target: Target) -> Any:
        return columns["relative_error"]

    def predicted_size(self, source: Model | Grammar, target: Target) -> float:
        return p_star(source)

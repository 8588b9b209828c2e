"""The class that every task extends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from rhm_simulations.shape import Shape
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array

if TYPE_CHECKING:
    from rhm_simulations.data.sampler import Sample

Scorer = Callable[[Array], dict[str, Any]]
"""From a learner's scores on the test set to the fields of a `Run` that the task adds.

An "error" among them is a better estimate than the share of mistakes."""


@dataclass(frozen=True)
class Target:
    """A threshold is the size at which `Task.remaining` falls to `remaining`.

    For token prediction, `step` is the level whose optimum the loss is heading for.
    """

    remaining: float
    step: int | None = None


class Score(NamedTuple):
    """How runs are scored in tables, figures and thresholds.

    Attributes
    ----------
    column, last
        The score of a run that converged, and that of any run where it stopped.
    option
        The argument of `threshold` that says how low the score must fall.
    has_steps
        Whether the score descends through exact optima, with a threshold for each. Such a score is
        a true mean over all inputs, so test inputs are drawn independently of training inputs.
    """

    column: str
    last: str
    option: str
    has_steps: bool


@dataclass(frozen=True)
class Task(ABC):
    """Its examples, outputs, scores, floor, way of stopping and description. The loss is always the
    mean cross-entropy of its labels. List an instance in `registry.TASKS`.
    """

    name: str
    goal: ClassVar[str]
    """What is predicted, such as "the class"."""
    score: ClassVar[Score]
    per_position: ClassVar[bool] = False
    """Whether there is a label at every position, which only a causal network may predict."""

    @abstractmethod
    def shape(self, model: Sizes) -> Shape: ...

    def chance(self, model: Sizes) -> float:
        """The error of a uniform guess."""
        return 1 - 1 / self.shape(model).n_outputs

    @abstractmethod
    def validates(self, model: Sizes) -> bool:
        """Whether training stops on a validation set, since the labels cannot be fitted exactly."""

    @abstractmethod
    def inputs(self, model: Sizes, tokens: Array) -> Array: ...

    @abstractmethod
    def examples(self, model: Sizes, drawn: "Sample") -> "Sample": ...

    @abstractmethod
    def scorer(self, grammar: AnyGrammar, test: "Sample") -> Scorer: ...

    @abstractmethod
    def scores_of(self, result: Mapping[str, Any]) -> list[Any]:
        """The values that the stored result of a converged run must have, as numbers."""

    def check(self, model: Sizes) -> None:  # noqa: B027
        """Refuse a model whose best possible score is out of reach."""

    @abstractmethod
    def target(self, model: Sizes, level: float, step: int | None, share: float | None) -> Target:
        """The target that the arguments of `threshold` ask for."""

    @abstractmethod
    def targets(self, columns: Mapping[str, Any], level: float, share: float) -> list[Target]:
        """Every target for which the runs with these columns have a threshold."""

    @abstractmethod
    def remaining(self, columns: Any, target: Target) -> Any:
        """The share of the way to the best score that is left, from one run's columns or many."""

    @abstractmethod
    def predicted_size(self, source: Source, target: Target) -> float:
        """The exact size at which the correlations that the target needs meet their noise."""

    def steps(self, model: Sizes) -> int:
        """How many steps the score descends through."""
        return 0

    def step_sizes(self, grammar: AnyGrammar) -> list[float]:
        """The `predicted_size` of each step, from the first."""
        return [
            self.predicted_size(grammar, Target(0.5, k + 1))
            for k in range(self.steps(grammar.model))
        ]

    def describe(self) -> str:
        """For a methods paragraph, as `wording` explains."""
        return f"Runs predicted {self.goal}."

    def describe_score(self, model: Sizes) -> str:
        return ""

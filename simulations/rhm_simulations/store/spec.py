"""What determines a run, and what came of it.

The spec alone decides a run's key, its columns in the table, and which runs form one series.
"""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from rhm_simulations.tasks.base import Task
from rhm_simulations.tasks.registry import task_named
from rhm_theory.family import sizes_from
from rhm_theory.sizes import Sizes

USABLE = ("converged", "unknown")
"""The statuses of runs whose scores count as measurements."""

_SORTED = json.JSONEncoder(sort_keys=True, check_circular=False)


def digest(value: Any, digits: int) -> str:
    return hashlib.sha256(_SORTED.encode(value).encode()).hexdigest()[:digits]


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """Everything that determines one run.

    A series is everything here but `P`, the seeds, `identity`, and a grammar that a seed drew.

    Attributes
    ----------
    origin
        "random", "uncorrelated", "given", or the source of an import.
    learner, settings
        The learner's name, and its options with every default filled in.
    grammar
        The hash of the rules, where they are known.
    identity
        For an import, what else tells this run from the others of its series.
    others
        Any further fields of a stored spec. They separate series, like all the rest.
    """

    model: Sizes
    origin: str
    learner: str
    settings: Mapping[str, Any]
    P: int
    seed: int | None
    grammar: str | None = None
    data_seed: int | None = None
    network_seed: int | None = None
    identity: str | None = None
    may_overlap: bool | None = None
    others: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        optional = {name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None}
        learner = {"name": self.learner, **self.settings}
        plain = {"model": self.model.to_dict(), "origin": self.origin, "learner": learner}
        return {**plain, "P": self.P, "seed": self.seed, **optional, **self.others}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Raises a KeyError, TypeError or ValueError if a field is missing or of no use."""
        others, settings = dict(stored), dict(stored["learner"])
        del others["learner"]
        return cls(
            model=_model(others.pop("model")),
            origin=others.pop("origin"),
            learner=settings.pop("name"),
            settings=settings,
            P=int(others.pop("P")),
            seed=others.pop("seed"),
            **{name: others.pop(name, None) for name in _OPTIONAL},
            others=others,
        )

    @property
    def task(self) -> Task:
        return task_named(self.settings.get("task"))

    def series(self) -> list[Any]:
        """What the runs of one learning curve share, beside the model, as plain JSON values."""
        grammar = self.grammar if self.origin == "given" else None
        return [self.origin, self.learner, self.settings, grammar, self.may_overlap, self.others]


_OPTIONAL = ("grammar", "data_seed", "network_seed", "identity", "may_overlap")


_MODELS: dict[str, Sizes] = {}


def _model(stored: Any) -> Sizes:
    """Thousands of runs share a model, which is slow to build and check."""
    if (model := _MODELS.get(text := repr(stored))) is None:
        model = _MODELS[text] = sizes_from(stored)
    return model


@dataclass(frozen=True)
class Scores:
    """How a run ended. `Run` describes the fields."""

    status: str
    steps: int | None = None
    test_error: float | None = None
    relative_error: float | None = None
    last_test_error: float | None = None
    train_error: float | None = None
    train_loss: float | None = None
    test_size: int | None = None
    test_loss: float | None = field(default=None, kw_only=True)
    test_loss_stderr: float | None = field(default=None, kw_only=True, repr=False)
    last_test_loss: float | None = field(default=None, kw_only=True, repr=False)
    best_loss: float | None = field(default=None, kw_only=True)
    level_losses: list[float] | None = field(default=None, kw_only=True, repr=False)
    best_loss_stderr: float | None = field(default=None, kw_only=True, repr=False)
    by_position: dict[str, list[float | None]] | None = field(
        default=None, kw_only=True, repr=False
    )
    best_error: float | None = field(default=None, kw_only=True, repr=False)
    best_error_stderr: float | None = field(default=None, kw_only=True, repr=False)


@dataclass(frozen=True, kw_only=True)
class RunResult(Scores):
    """A run's scores as they are stored.

    Attributes
    ----------
    grammar_signal, grammar_noise
        A record holds no rules, so it keeps what a plot needs of them. Unlike P*, S is finite. The
        noise is that of one input, and is left out where the RHM's formula gives it.
    step_p_stars
        For a loss with steps, this grammar's exact P* of each. None stands for infinity.
    cause, source
        Why a run failed, and the name of the file that it was imported from.
    code
        The fingerprint of a user's error function, whose key holds only its name.
    """

    grammar_signal: float | None = None
    grammar_noise: float | None = None
    step_p_stars: list[float | None] | None = None
    cause: str | None = None
    source: str | None = None
    code: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        if not _RESULT_FIELDS.issuperset(stored):
            stored = {name: stored[name] for name in stored.keys() & _RESULT_FIELDS}
        return cls(**stored)

    def columns(self) -> dict[str, Any]:
        if not (self.level_losses or self.step_p_stars):
            return vars(self)
        floors = {f"floor_{level}": loss for level, loss in enumerate(self.level_losses or ())}
        sizes = enumerate(self.step_p_stars or (), 1)
        return {**vars(self), **floors, **{f"step_p_star_{k}": x or math.inf for k, x in sizes}}


BY_LEVEL = ("floor_", "step_p_star_")
"""How the columns begin that a result has one of for each level."""
_RESULT_FIELDS = frozenset(each.name for each in fields(RunResult))


def has_scores(result: Mapping[str, Any], task: str | None) -> bool:
    """Whether a stored result has a status, and the scores that this status promises."""
    if result.get("status") not in USABLE:
        return isinstance(result.get("status"), str)
    return {*map(type, task_named(task).scores_of(result))} <= {int, float}

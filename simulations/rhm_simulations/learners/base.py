"""What every learner is given, what it hands back, and the class that it extends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from rhm_simulations.data.sampler import Sample
from rhm_simulations.own_code import OwnCode
from rhm_simulations.shape import Shape
from rhm_simulations.tasks.base import Task
from rhm_simulations.wording import Stored
from rhm_theory.feasibility import numbers_inputs
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError

if TYPE_CHECKING:
    import torch

Status = Literal["converged", "out_of_steps", "diverged"]


class Trained(Protocol):
    """A network's state at one moment, which later steps do not change."""

    def module(self) -> "torch.nn.Module": ...
    def arrays(self) -> dict[str, Array]: ...


class Observed(Protocol):
    """What an observer may ask of a network in training. Neither call changes the training."""

    def logits(self, data: Sample) -> Array: ...
    def snapshot(self) -> Trained: ...


class Observer:
    """Is shown the network at the steps that it chooses. This one chooses none."""

    def next_step(self, step: int) -> float:
        """The first step from `step` on at which to call `look`."""
        return float("inf")

    def passed(self, step: int, inputs: int, loss: float) -> None:
        """Called after each stretch of steps, with its mean training loss."""

    def look(self, network: Observed, step: int, inputs: int) -> None:
        """Called after `step` steps on `inputs` inputs: at the chosen steps, and at the end."""


@dataclass(frozen=True)
class Problem:
    """All that a learner may see. It holds no rule, and no test input.

    Attributes
    ----------
    data
        The P training examples. Online they are not used.
    blocks
        Online, a function from a block size to the P examples, a block at a time.
    validation
        Held-out examples to stop on, for a task that cannot be fitted exactly.
    seed
        For the weights and the order of the batches.
    """

    shape: Shape
    P: int
    data: Sample
    seed: int
    blocks: Callable[[int], Iterator[Sample]] | None = None
    validation: Sample | None = None
    observer: Observer = field(default_factory=Observer)


@dataclass(frozen=True)
class Fit:
    """`scores` has a row for each input and a column for each output: logits, for a network."""

    scores: Callable[[Sample], Array]
    status: Status = "converged"
    steps: int = 0
    train_loss: float | None = None
    network: Trained | None = None


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """One learner, with every setting decided. List a subclass in `registry.METHODS`.

    Its fields are the options that it takes, each declared once in `settings.Learner`. A field
    has its default here or, if that depends on the model or on other options, in `defaults`.
    Only a network takes the option `task`, and `validates` follows from the task.
    """

    name: ClassVar[str]
    has_network: ClassVar[bool] = False
    task: Task
    validates: bool = False
    # These are options only of the learners that declare them again.
    online: bool = field(default=False, init=False)
    layout: str = field(default="channels_last", init=False)
    device: str = field(default="cpu", init=False)
    record: tuple[str | OwnCode, ...] = field(default=(), init=False)
    record_steps: tuple[int, ...] | None = field(default=None, init=False)
    record_layers: tuple[str, ...] | None = field(default=None, init=False)
    test_size: int = 4096
    replace: bool
    label_noise: float = 0.0

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        return {"replace": not numbers_inputs(model)}

    def shape(self, model: Sizes) -> Shape:
        return self.task.shape(model)

    def check_model(self, model: Sizes) -> None:  # noqa: B027
        """Refuse data that this learner is not made for, and name one that is."""

    def first_size(self, model: Sizes, p_star: float) -> float:
        """Where a search for the threshold starts, given the size that the task predicts."""
        return p_star

    def unused(self) -> dict[str, str]:
        """{option: why it has no effect}, given the other options."""
        return {}

    def stored(self) -> dict[str, Any]:
        """The options as they stand in a run's key."""
        taken = (x.name for x in fields(self) if x.init and x.name not in self.unused())
        return {name: getattr(self, name) for name in taken} | {"task": self.task.name}

    def built(self, shape: Shape) -> dict[str, str]:
        """What else a run's key needs, which only building the network can tell."""
        return {}

    @property
    def dtype(self) -> str:
        """Torch's default dtype during a run."""
        return "float32"

    def held_inputs(self, P: int) -> int:
        """How many training inputs are in memory at a time."""
        return P

    @property
    def captured(self) -> bool:
        """Whether a step is replayed as a CUDA graph."""
        return False

    def check_machine(self) -> None:  # noqa: B027
        """Refuse settings that this machine cannot run."""

    @abstractmethod
    def fit(self, problem: Problem) -> Fit: ...

    @abstractmethod
    def memory(self, shape: Shape, P: int) -> int:
        """Roughly the bytes that `fit` needs, beside the data."""

    @abstractmethod
    def cost(self, shape: Shape, P: int) -> float:
        """The work of a typical run, in a unit of this learner's own that goes as its time."""

    @classmethod
    @abstractmethod
    def describe(cls, stored: Stored, model: Sizes) -> Iterator[str]:
        """The learner, for a methods paragraph, as `wording` explains."""

    @classmethod
    def describe_training(cls, stored: Stored, validates: bool) -> Iterator[str]:
        return iter(())

    def probe(self, P: int, effort: int) -> tuple[dict[str, Any], int]:
        """The changed options and the size of a short run, whose time gives the unit of `cost`.

        The run grows with `effort`, which starts at 1.
        """
        return {}, min(P, 32 * effort)

    def load(self, shape: Shape, seed: int, arrays: Mapping[str, Array]) -> "torch.nn.Module":
        """The network whose `Trained.arrays` these are."""
        raise InputError(f"The learner {self.name!r} has no network.")

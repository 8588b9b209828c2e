"""The settings of every learner that is trained by gradient descent."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rhm_simulations.learners.base import Method, Problem
from rhm_simulations.learners.networks.architecture import MOMENTUM
from rhm_simulations.learners.training.courses import (
    BLOCK_STEPS,
    Course,
    EarlyStopping,
    Epochs,
    Online,
)
from rhm_simulations.learners.training.schedule import Schedule
from rhm_simulations.own_code import OwnCode
from rhm_simulations.shape import Shape
from rhm_simulations.wording import Stored
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError

_TESTED_TOKENS = 2**16
SGD = f"SGD (momentum {MOMENTUM})"


@dataclass(frozen=True, kw_only=True)
class Descent(Method):
    """Stochastic gradient descent on the cross-entropy."""

    has_network = True
    online: bool = False
    batch_size: int = 128
    stop_loss: float = 1e-2
    max_steps: int = 100_000
    device: str = "cpu"
    weight_decay: float = 0.0
    record: tuple[str | OwnCode, ...] = ()
    record_steps: tuple[int, ...] | None = None
    record_layers: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if not self.replace and (self.online or self.task.score.has_steps):
            raise InputError(
                "Online training and token prediction draw every input independently, so that the "
                "test loss is the true one. Leave replace out."
            )
        if self.task.per_position and self.label_noise:
            raise InputError("The labels of next tokens are the inputs too. Leave label_noise out.")
        if "validity" in self.record and not self.task.per_position:
            raise InputError('Only a causal model generates strings. Give task="next_token".')

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        independent = given.get("online") or given["task"].score.has_steps
        usual = super().defaults(model, given) | ({"replace": True} if independent else {})
        if given["task"].per_position:  # each string is tested at every position
            usual["test_size"] = max(256, min(Method.test_size, _TESTED_TOKENS // model.d))
        # Stopping on a validation set takes some fifty epochs, however large P is.
        return usual | ({"max_steps": 1_000_000} if given["validates"] else {})

    def check_model(self, model: Sizes) -> None:
        if "sensitivity" in self.record:
            model.require_fixed("Sensitivity", 'Record "dimension" or "error".')

    def unused(self) -> dict[str, str]:
        idle = dict.fromkeys(("record_steps", "record_layers"), "record names nothing")
        unused = {} if self.record else idle
        if self.online:
            return unused | dict.fromkeys(("stop_loss", "max_steps"), "an online run ends at P")
        if self.validates:
            return unused | {"stop_loss": "training stops on its validation loss"}
        return unused

    def held_inputs(self, P: int) -> int:
        return min(P, BLOCK_STEPS * self.batch_size) if self.online else P

    def check_machine(self) -> None:
        if self.device != "cpu":
            from rhm_simulations.learners.training.autograd import torch_device

            torch_device(self.device)

    def cost(self, shape: Shape, P: int) -> float:
        batches = math.ceil(P / self.batch_size)
        step = self.step_cost(shape, math.ceil(P / batches))
        if self.online:
            return batches * step
        steps = self.typical_steps(shape, P)
        if not self.validates:
            return min(steps, self.max_steps) * step
        steps = min(EarlyStopping.typical_steps(steps, batches), self.max_steps)
        # The validation set is tested some 40 times, and a forward pass is a third of a step.
        tested = min(40, steps) * self.test_size / self.batch_size
        return steps * step + tested * self.step_cost(shape, self.batch_size) / 3

    def probe(self, P: int, effort: int) -> tuple[dict[str, Any], int]:
        short = {"max_steps": effort, "stop_loss": 1e-30, "online": False, "record": ()}
        return short, min(P, effort * self.batch_size)

    def typical_steps(self, shape: Shape, P: int) -> float:
        """A rough fit to the default CNN's runs, which have a scatter of 25% around it."""
        level = shape.model.levels[-1]
        fitted = (
            5.5
            * P**0.41
            * (level.rules / level.parents) ** 0.74
            * shape.n_outputs**0.38
            * level.v**-0.15
        )
        return float(max(fitted, 4 * P / self.batch_size))

    @abstractmethod
    def step_cost(self, shape: Shape, batch: int) -> float: ...

    @classmethod
    def describe_descent(
        cls, stored: Stored, validates: bool, optimiser: str, rate: str, protocol: str = "quick"
    ) -> Iterator[str]:
        online = stored.take("online")
        course = Online if online else EarlyStopping if validates else Epochs
        usual = {"cpu": "", "torch": ", with PyTorch's automatic differentiation,"}
        device = usual.get(stored.take("device"), " on the device {device}")
        yield f"Training{device} used cross-entropy, {optimiser} and {course.batches}."
        yield from course.describe(stored, f"The learning rate, {rate},", protocol)

    def course(self, problem: Problem, rate: float, protocol: str = "quick") -> Course:
        if problem.blocks is not None:
            return Online(problem.blocks, problem.shape, self.batch_size, rate)
        if problem.validation is not None:
            return EarlyStopping(problem, self.batch_size, self.max_steps, rate, problem.validation)
        batches = math.ceil(problem.P / self.batch_size)
        schedule = Schedule(rate, protocol, problem.shape.n_outputs, batches, self.weight_decay > 0)
        return Epochs(problem, self.batch_size, self.max_steps, schedule, self.stop_loss)

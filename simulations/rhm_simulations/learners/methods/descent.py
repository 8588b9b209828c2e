"""What all learners share that are trained by gradient descent."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from rhm_simulations.learners.base import Fit, Method, Problem, Trainer
from rhm_simulations.learners.options import UNSET, Count, Positive, Share
from rhm_simulations.learners.training.loop import RATE_CUTS, Loop, patience
from rhm_simulations.precision import default_dtype
from rhm_theory.support.inputs import Array, InputError

if TYPE_CHECKING:
    import torch

_TESTED_TOKENS = 2**16


class Descent(Method):
    """Stochastic gradient descent on the cross-entropy."""

    has_network = True
    fixed = {"model"}  # noqa: RUF012

    width: Count = UNSET
    """Channels or units per layer, H. Your own function is given it."""
    learning_rate: Positive = UNSET
    """In units of H; for a transformer or your own network, the optimiser's rate."""
    weight_decay: Share = 0.0
    """Share of each weight lost per step; for a transformer or your own network, the optimiser's
    weight_decay."""
    batch_size: Count = 128
    """Largest batch."""
    stop_loss: Positive = 1e-2
    """Training loss to stop at."""
    max_steps: Count = 100_000
    """Steps before giving up."""
    train_steps: Count = UNSET
    """Take just so many steps at one rate, past any best validation loss, and keep the last
    weights."""

    @abstractmethod
    def build(self, seed: int) -> "torch.nn.Module":
        """The untrained network, which remembers what input it takes. Torch is seeded already."""

    @abstractmethod
    def make_optimiser(self, module: "torch.nn.Module") -> "torch.optim.Optimizer": ...

    @abstractmethod
    def step_cost(self, batch: int) -> float:
        """The work of one step, in the unit of `cost`."""

    @property
    def validates(self) -> bool:
        return super().validates and not self.train_steps

    def defaults(self) -> dict[str, Any]:
        usual = super().defaults()
        usual["replace"] |= self.online or self.task.score.has_steps
        if self.task.per_position:  # each string is tested at every position
            usual["test_size"] = max(256, min(self.test_size, _TESTED_TOKENS // self.model.d))
        if self.validates:  # which takes some fifty epochs, however large P is
            usual["max_steps"] = 1_000_000
        return usual

    def unused(self) -> dict[str, str]:
        reasons = {}
        if not self.record:
            reasons["record_steps"] = reasons["record_layers"] = "record names nothing"
        if self.train_steps:
            reasons["stop_loss"] = reasons["max_steps"] = "the run ends at train_steps"
        if self.online:
            reasons |= dict.fromkeys(
                ["stop_loss", "max_steps", "train_steps"], "an online run ends at P"
            )
        if self.validates:
            reasons["stop_loss"] = "training stops on its validation loss"
        return reasons

    def check_options(self) -> None:
        if (self.online or self.task.score.has_steps) and not self.replace:
            raise InputError(
                "Online training and token prediction draw every input independently, so that the "
                "test loss is the true one. Leave replace out."
            )
        if self.task.per_position and self.label_noise:
            raise InputError("The labels of this task are its inputs too. Leave label_noise out.")
        if "copies" in self.record and self.online:
            raise InputError("An online run has no training set to copy. Train without online.")
        if {"validity", "copies"}.intersection(self.record) and not self.task.per_position:
            raise InputError('Only a language model generates strings. Give task="next_token".')

    def check_model(self) -> None:
        if "sensitivity" in self.record:
            self.model.require_fixed("Sensitivity", 'Record "dimension" or "error".')
        if self.shape.v < 2:
            raise InputError(
                "These strings have only one token, whose centred one-hot vector is zero. Where "
                'their lengths differ, give learner="gpt".'
            )

    def check_machine(self) -> None:
        if self.device != "cpu":
            from rhm_simulations.learners.training.autograd import check_device

            check_device(self.device)

    @contextmanager
    def torch_trainer(self, seed: int, decay: float = 0) -> Iterator[Any]:
        """A trainer of a new network. In this block all randomness comes from the seed."""
        from rhm_simulations.learners.training import autograd, captured

        self.check_machine()
        kind = captured.CapturedTrainer if self.captured else autograd.AutogradTrainer
        with autograd.own_random_state("cpu" if self.captured else self.device, seed):
            module = self.build(seed).to(self.device)
            with closing(kind(module, self.make_optimiser(module), decay)) as trainer:
                yield trainer

    def load(self, seed: int, arrays: dict[str, Array]) -> "torch.nn.Module":
        """The network whose `Trained.arrays` these are."""
        from rhm_simulations.learners.training.autograd import ModuleCopy, own_random_state

        with own_random_state(seed=seed), default_dtype(self.dtype):
            return ModuleCopy(self.build(seed)).load(arrays)

    def descend(
        self, trainer: Trainer, problem: Problem, rate: float = 1, anneals: bool = False
    ) -> Fit:
        """Train to the end, by the stopping rule that the problem calls for."""
        chance = math.log(self.shape.n_outputs)
        loop = Loop(
            trainer, problem, self.batch_size, self.train_steps or self.max_steps, rate, chance
        )
        if problem.blocks:
            status = loop.train_online(problem.blocks)
        elif self.train_steps:
            status = loop.train_to_the_end()
        elif problem.validation:
            status = loop.train_until_stalled(problem.validation)
        else:
            status = loop.train_until_fitted(self.stop_loss, anneals, self.weight_decay > 0)
        problem.observer.look(trainer, loop.step, loop.inputs)
        loss = float(loop.loss) if math.isfinite(loop.loss) else None
        return Fit(trainer.logits, status, loop.step, loss, trainer.snapshot())

    def largest_batch(self, P: int) -> int:
        """The size of the largest of an epoch's equal batches."""
        return math.ceil(P / math.ceil(P / self.batch_size))

    def cost(self, P: int) -> float:
        batches = math.ceil(P / self.batch_size)
        step = self.step_cost(self.largest_batch(P))
        if self.online or self.train_steps:
            return (self.train_steps or batches) * step
        if not self.validates:
            return min(self.typical_steps(P), self.max_steps) * step
        # The loss goes on falling for some epochs more, and every stall has to be waited for.
        epochs = 1000 if self.task.redraws else 12
        waiting = 1.1 * (RATE_CUTS + 1) * patience(batches)
        steps = min(1.5 * self.typical_steps(P) + epochs * batches + waiting, self.max_steps)
        # The validation set is tested some 40 times, and a forward pass is a third of a step.
        tested = min(40, steps) * self.test_size / self.batch_size
        return steps * step + tested * self.step_cost(self.batch_size) / 3

    def typical_steps(self, P: int) -> float:
        """A rough fit to the default CNN's runs, which have a scatter of 25% around it."""
        level = self.model.levels[-1]
        fitted: float = 5.5 * P**0.41 * level.m**0.74 * self.shape.n_outputs**0.38 / level.v**0.15
        return max(fitted, 4 * P / self.batch_size)

    def probe(self, P: int, effort: int) -> tuple[dict[str, Any], int]:
        short = {"max_steps": effort, "stop_loss": 1e-30, "online": False, "record": ()}
        if self.train_steps:
            short["train_steps"] = effort
        return short, min(P, effort * self.batch_size)

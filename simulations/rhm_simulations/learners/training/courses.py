"""The course of a run: which batches come next, at what rate, and when to stop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Observed, Problem, Status
from rhm_simulations.learners.training import schedule as rules
from rhm_simulations.learners.training.schedule import EXPLODED_LOSS, Schedule
from rhm_simulations.learners.training.scores import cross_entropies
from rhm_simulations.seeds import generator
from rhm_simulations.shape import Shape
from rhm_simulations.wording import Stored
from rhm_theory.support.inputs import Array

BLOCK_STEPS = 256
"""How many steps' worth of inputs an online run holds at a time."""

_CHECK_GROWTH, _LEAST_CHECK_STEPS = 0.1, 5
_PATIENCE_STEPS, _PATIENCE_EPOCHS = 200, 3
_FIRST_PATIENCE_SHARE, _FIRST_PATIENCE_EPOCHS = 0.5, 1000
RATE_CUTS, RATE_CUT = 2, 0.25
_LEAST_GAIN = 1e-4  # nats: where contexts decide the token, the loss creeps down for ever
_OFF_PLATEAU, _FITTING, _PLATEAU_PATIENCES = 0.005, 0.95, 50
_HALVING = f"halved at the first {rules.MOST_HALVINGS} stalls"
_STALL = "({} without a new lowest loss, once below 0.8 of chance)"


class Trainer(Observed, Protocol):
    def load(self, data: Sample) -> None:
        """Make `data` the examples that `steps` takes its batches from."""

    def steps(self, order: Array, edges: Array, rate: float) -> float:
        """Take a step on each batch `order[edges[i]:edges[i + 1]]`; return the summed loss."""

    def restore(self, state: Any) -> None:
        """Go back to one of this trainer's own snapshots, at rest."""

    def finish(self) -> None:
        """No more steps will be taken. The trainer can still predict."""


class Stretch(NamedTuple):
    """Consecutive steps at one rate."""

    order: Array
    edges: Array
    rate: float


class Course(ABC):
    """After each stretch, the loop sets `summed_loss` before it asks for the next."""

    batches: ClassVar[str] = "equal, reshuffled batches of up to {batch_size}"
    status: Status = "out_of_steps"
    loss = summed_loss = math.nan

    def __init__(self, largest_batch: int) -> None:
        self.largest_batch = largest_batch

    @abstractmethod
    def stretches(self, trainer: Trainer) -> Iterator[Stretch]: ...

    @staticmethod
    @abstractmethod
    def describe(stored: Stored, start: str, protocol: str) -> Iterator[str]:
        """The rate and the stopping, for a methods paragraph. `start` opens the first sentence."""

    def finish(self, trainer: Trainer) -> None:  # noqa: B027
        """Leave the trainer with the weights that are the run's result."""


class _Passes(Course):
    """Passes over one training set, each in a new order."""

    def __init__(self, problem: Problem, batch_size: int, max_steps: int) -> None:
        self.problem, self.max_steps = problem, max_steps
        self.edges = equal_batches(problem.P, batch_size)
        super().__init__(int(np.diff(self.edges).max()))

    def epochs(self, trainer: Trainer) -> Iterator[tuple[Array, Array]]:
        trainer.load(self.problem.data)
        rng = generator(self.problem.seed, "batches")
        for done in range(0, self.max_steps, len(self.edges) - 1):
            yield rng.permutation(self.problem.P), self.edges[: self.max_steps - done + 1]


class Epochs(_Passes):
    """Until an epoch's mean training loss is at most `stop_loss`."""

    def __init__(
        self, problem: Problem, batch_size: int, max_steps: int, schedule: Schedule, stop: float
    ) -> None:
        super().__init__(problem, batch_size, max_steps)
        self.schedule, self.stop_loss = schedule, stop

    def stretches(self, trainer: Trainer) -> Iterator[Stretch]:
        for order, edges in self.epochs(trainer):
            yield Stretch(order, edges, self.schedule.rate)
            self.loss = self.summed_loss / edges[-1]
            self.schedule.record(self.loss)
            if self.schedule.diverged:
                self.status = "diverged"
                return
            if (self.loss <= self.stop_loss or self.schedule.settled) and edges[-1] == len(order):
                self.status = "converged"
                return

    @staticmethod
    def describe(stored: Stored, start: str, protocol: str) -> Iterator[str]:
        stall = _STALL.format(f"{rules.STALL_EPOCHS} epochs and {rules.STALL_STEPS} steps")
        settled = f", or {rules.MOST_HALVINGS + 1} stalls"
        if protocol == "paper":
            epochs, settled = rules.ANNEALING_EPOCHS, f"{settled} {stall}"
            yield f"{start} fell to a tenth of that along a cosine over the first {epochs} epochs."
        else:
            yield f"{start} {_HALVING} {stall}."
        yield (
            "Convergence required an epoch's mean loss to reach {stop_loss}"
            + f"{settled}," * bool(stored.take("weight_decay"))
            + " within {max_steps} steps."
        )


class EarlyStopping(_Passes):
    """Until the validation loss stops falling. The result is the network at its lowest.

    At each stall the run goes back to its best weights and cuts its rate. The last stall ends it.
    The wait for the first grows with the run, to outlast the plateaus between the loss's steps.
    A network that neither generalises nor fits its training set is still on its first plateau.
    That is no stall: the run waits, and if nothing comes it has not converged.
    """

    def __init__(
        self, problem: Problem, batch_size: int, max_steps: int, rate: float, validation: Sample
    ) -> None:
        super().__init__(problem, batch_size, max_steps)
        self.rate, self.validation = rate, validation

    def stretches(self, trainer: Trainer) -> Iterator[Stretch]:
        self.best, lowest = trainer.snapshot(), math.inf
        uniform, trained = math.log(self.problem.shape.n_outputs), False
        batches = len(self.edges) - 1
        least, most = _patience(batches), _FIRST_PATIENCE_EPOCHS * batches
        step = improved = cuts = 0
        due, total, seen = _LEAST_CHECK_STEPS, 0.0, 0
        for order, edges in self.epochs(trainer):
            while len(edges) > 1:
                some, edges = edges[: due - step + 1], edges[due - step :]
                yield Stretch(order, some, self.rate * RATE_CUT**cuts)
                step += len(some) - 1
                total, seen = total + self.summed_loss, seen + some[-1] - some[0]
                if step < min(due, self.max_steps):
                    continue
                due = step + max(_LEAST_CHECK_STEPS, min(least // 3, int(_CHECK_GROWTH * step)))
                # An explosion can switch off every unit, which leaves a validation loss of ln v.
                loss = self._validation_loss(trainer)
                if not (loss < EXPLODED_LOSS and total / seen < EXPLODED_LOSS):
                    self.status = "diverged"
                    return
                plateau = 0 if cuts else min(most, _FIRST_PATIENCE_SHARE * improved)
                trained |= loss < uniform - _OFF_PLATEAU or total / seen < _FITTING * uniform
                if not trained and step >= _PLATEAU_PATIENCES * least:
                    return
                if loss < lowest - _LEAST_GAIN:
                    self.best, lowest, improved = trainer.snapshot(), loss, step
                    self.loss = total / seen
                elif trained and step - improved >= max(least, plateau):
                    if cuts == RATE_CUTS:
                        self.status = "converged"
                        return
                    trainer.restore(self.best)
                    cuts, improved = cuts + 1, step
                total, seen = 0.0, 0

    @staticmethod
    def describe(stored: Stored, start: str, protocol: str) -> Iterator[str]:
        yield (
            f"{start} was multiplied by {RATE_CUT} whenever the validation loss stopped falling, "
            "and training then went back to its best weights. A run had converged when the "
            f"loss stopped falling again after {RATE_CUTS} such cuts, within {{max_steps}} steps. "
            "The weights with the lowest validation loss were tested."
        )

    @staticmethod
    def typical_steps(to_fit: float, batches: int) -> float:
        """Roughly, if a classifier takes `to_fit` steps.

        The loss goes on falling for a dozen epochs more, and every stall has to be waited for.
        """
        return 1.5 * to_fit + 12 * batches + 1.1 * (RATE_CUTS + 1) * _patience(batches)

    def finish(self, trainer: Trainer) -> None:
        trainer.restore(self.best)

    def _validation_loss(self, trainer: Trainer) -> float:
        return float(cross_entropies(trainer.logits(self.validation), self.validation).mean())


class Online(Course):
    """One step on each batch of fresh inputs. A longer run begins as one of whole batches does."""

    batches = "batches of {batch_size} inputs"

    def __init__(
        self, blocks: Callable[[int], Iterator[Sample]], shape: Shape, batch_size: int, rate: float
    ) -> None:
        super().__init__(batch_size)
        self.blocks = blocks(BLOCK_STEPS * batch_size)
        self.schedule = Schedule(rate, "quick", shape.n_outputs, BLOCK_STEPS)

    def stretches(self, trainer: Trainer) -> Iterator[Stretch]:
        for block in self.blocks:
            trainer.load(block)
            edges = equal_batches(len(block), self.largest_batch)
            # The last few inputs make a small batch, whose step must not be as long as the others.
            share = len(block) / ((len(edges) - 1) * self.largest_batch)
            yield Stretch(np.arange(len(block)), edges, self.schedule.rate * share)
            self.loss = self.summed_loss / len(block)
            self.schedule.record(self.loss)
            # The block's mean would dilute the loss of one step that exploded.
            if self.schedule.diverged or self.loss * (len(edges) - 1) > EXPLODED_LOSS:
                self.status = "diverged"
                return
        self.status = "converged"

    @staticmethod
    def describe(stored: Stored, start: str, protocol: str) -> Iterator[str]:
        stall = _STALL.format(f"{rules.STALL_EPOCHS} blocks of {BLOCK_STEPS} steps")
        yield f"{start} {_HALVING} {stall}."
        yield "A run counted as converged if it reached $P$ inputs without diverging."


def _patience(batches: int) -> int:
    return max(_PATIENCE_STEPS, _PATIENCE_EPOCHS * batches)


def equal_batches(size: int, batch_size: int) -> Array:
    """The edges of the batches. A last batch of a few samples would take a long, noisy step."""
    batches = math.ceil(size / batch_size)
    return np.arange(batches + 1) * size // batches
